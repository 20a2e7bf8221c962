import type { Agent } from '../../agent/agent.js';
import type { ToolCall } from '../../agent/turn.js';
import type { Logger } from '../../config/create-logger.js';
import { type Identity, SHARED } from '../../config/identity.js';
import { isDirectMessage } from '../../db/place.js';
import { escapeText } from '../escape.js';
import type { Messenger } from '../messenger.js';
import { type Card, clip, notice } from '../views/blocks.js';
import type { Approvals } from './approvals.js';
import { type Asked, buildPrompt, type PromptParts } from './build-prompt.js';
import { failureSentence } from './failure-sentence.js';
import { type OfferParts, Offers } from './offers.js';
import { Reply } from './reply.js';
import { WorkingStatus } from './working-status.js';

export interface TurnParts extends PromptParts, OfferParts {
  agent: Agent;
  approvals: Approvals;
  messenger: Messenger;
  log: Logger;
}

interface TurnControl {
  signal: AbortSignal;
  onBlocked(server: string): void;
}

export type TurnResult = 'answered' | 'failed' | 'stopped';

const WAITING = notice(
  'I am busy in many threads right now. Yours is in line, and I will answer as soon as I can.',
  ':hourglass_flowing_sand:',
);

/** One request, from its prompt to the last thing that the thread is shown for it. */
export async function runTurn(
  parts: TurnParts,
  asked: Asked,
  identity: Identity,
  { signal, onBlocked }: TurnControl,
): Promise<TurnResult> {
  const { agent, approvals, messenger, client, threads, installation, log } = parts;
  const { place, user } = asked;
  const reply = new Reply({ client, messenger, teamId: installation.teamId }, place, user);
  const status = new WorkingStatus(client, place);
  const offers = new Offers(parts, asked, identity);

  let hasReplies = isDirectMessage(place) || asked.ts > Number(place.thread);
  const post = async (card: Card): Promise<void> => {
    hasReplies = true;
    await messenger.post(place, card);
  };
  // Slack shows no ephemeral in a thread that has no reply yet.
  let opening: Promise<void> | undefined;
  const beforeWhisper = async (text: string): Promise<void> => {
    if (!hasReplies && !reply.hasPosted) opening = post(notice(text));
    await opening;
  };

  const objectTo = async (call: ToolCall): Promise<string | undefined> => {
    reply.endParagraph();
    const question = { call, place, user, asPerson: identity !== SHARED, signal };
    if (approvals.isNeeded(question)) {
      status.show('is waiting for approval…');
      await beforeWhisper('I need approval before I go on, and have asked for it privately.');
      const objection = await approvals.ask(question);
      if (objection !== undefined) return objection;
    }
    if (signal.aborted || threads.identityFor(place, user) !== identity) return 'This turn has been stopped.';
    status.show(`is using ${escapeText(clip(call.server, 30))}…`);
    return undefined;
  };

  try {
    await agent.run({
      identity,
      place,
      ts: asked.ts,
      signal,
      prompt: (seenTs) => buildPrompt(parts, asked, identity, seenTs),
      onWait: () => post(WAITING).catch((err) => log.warn({ err }, 'could not say that a turn is waiting')),
      onText: (text) => !signal.aborted && reply.add(text),
      objectTo,
      onToolError: (server) => offers.noteFailure(server),
      onConnectionRequest: (server) => offers.noteRequest(server),
    });
    signal.throwIfAborted();
    await reply.finish();
    const cards = await offers.cards();
    signal.throwIfAborted();
    for (const { server, card } of cards) {
      onBlocked(server);
      await beforeWhisper('I need a sign-in before I go on, and have asked for it privately.');
      await messenger.whisper(place, user, card);
    }
    if (cards.length === 0 && !reply.hasPosted) await post(notice('I have nothing to add.'));
    return 'answered';
  } catch (err) {
    await reply.abandon();
    if (signal.aborted) return 'stopped';
    log.error({ err, ...place }, 'a turn failed');
    await post(notice(failureSentence(err), ':warning:'));
    return 'failed';
  } finally {
    status.clear();
  }
}
