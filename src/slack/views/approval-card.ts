import type { ToolCall } from '../../agent/turn.js';
import { escapeText } from '../escape.js';
import { actions, bold, button, type Card, card, clip, footnote, section, sectionSized } from './blocks.js';
import type { ButtonValue } from './button-value.js';

/** What slaude will show in full. Nobody is asked to approve what they cannot see. */
export const ARGUMENTS_LIMIT = 30_000;
// Slack is reported to refuse a message whose blocks pass about 13,000 characters.
const PIECES_IN_A_CARD = 3;

export function argumentsText({ input }: ToolCall): string {
  // Backticks would end the code block, and invisible characters could make the text read as something else.
  const json = JSON.stringify(input, null, 2);
  return escapeText(json.replace(/[`\p{Cf}]/gu, (mark) => `\\u{${mark.codePointAt(0)?.toString(16)}}`));
}

export function callName({ server, tool }: ToolCall): string {
  return `${bold(clip(tool, 200))} on ${bold(server)}`;
}

interface Terms {
  asPerson: boolean;
  minutes: number;
  /** False for a tool that the operator wants asked about every time. */
  canRemember: boolean;
}

/** Usually one card. Long arguments come first, in cards of their own. */
export function approvalCards(
  call: ToolCall,
  { asPerson, minutes, canRemember }: Terms,
  value: ButtonValue,
): Card[] {
  const pieces = sectionSized(argumentsText(call)).map((piece) => section(`\`\`\`${piece}\`\`\``));
  const earlier: Card[] = [];
  while (pieces.length > PIECES_IN_A_CARD) {
    earlier.push(
      card(
        `Arguments for ${callName(call)}, part ${earlier.length + 1}:`,
        ...pieces.splice(0, PIECES_IN_A_CARD),
      ),
    );
  }
  const actor = asPerson ? 'as you' : 'with the team’s shared access';
  const question = card(
    `:raised_hand: May I run ${callName(call)} ${actor}?${call.readOnly ? '' : ' It may change something.'}`,
    ...pieces,
    actions(
      button('Allow', 'allow', value, 'primary'),
      ...(canRemember ? [button('Allow for this thread', 'allow_thread', value)] : []),
      button('Deny', 'deny', value, 'danger'),
    ),
    footnote(`No answer in ${minutes} minutes counts as Deny.`),
  );
  return [...earlier, question];
}
