import type { ToolCall } from '../../agent/turn.js';
import { escapeText } from '../escape.js';
import { actions, bold, button, type Card, card, clip, footnote, section, sectionSized } from './blocks.js';
import type { ButtonValue } from './button-value.js';

/** What one prompt can show in full. Nobody is asked to approve what they cannot see. */
export const ARGUMENTS_LIMIT = 30_000;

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

export function approvalCard(
  call: ToolCall,
  { asPerson, minutes, canRemember }: Terms,
  value: ButtonValue,
): Card {
  return card(
    `:raised_hand: May I run ${callName(call)} ${asPerson ? 'as you' : 'with the team’s shared access'}?${call.readOnly ? '' : ' It may change something.'}`,
    ...sectionSized(argumentsText(call)).map((piece) => section(`\`\`\`${piece}\`\`\``)),
    actions(
      button('Allow', 'allow', value, 'primary'),
      ...(canRemember ? [button('Allow for this thread', 'allow_thread', value)] : []),
      button('Deny', 'deny', value, 'danger'),
    ),
    footnote(`No answer in ${minutes} minutes counts as Deny.`),
  );
}
