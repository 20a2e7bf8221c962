import { type Identity, SHARED } from '../../config/identity.js';
import type { Statuses } from '../../connect/statuses.js';
import type { Request } from '../../threads/blocked-requests.js';
import { type CatchUpParts, catchUp } from './catch-up.js';

export interface PromptParts extends CatchUpParts {
  statuses: Statuses;
}

export interface Asked extends Request {
  /** The server whose sign-in it was waiting for. */
  resumedBy?: string;
}

/** What the model needs to know, and last of all the person's own words. */
export async function buildPrompt(
  parts: PromptParts,
  asked: Asked,
  identity: Identity,
  seenTs: number | undefined,
): Promise<string> {
  const { place, user, ts, text, resumedBy } = asked;
  const isBehind =
    seenTs === undefined ? ts > Number(place.thread) : seenTs < parts.threads.lastChange(place);
  const [earlier, unconnected, member] = await Promise.all([
    isBehind ? catchUp(parts, asked, seenTs ?? 0) : [],
    parts.statuses.unconnected(identity),
    parts.members.find(user),
  ]);
  const name = JSON.stringify(member?.name ?? user);
  return [
    earlier.length > 0 && `Earlier in this thread:\n${earlier.join('\n')}\n`,
    identity === SHARED
      ? 'This thread is open to everyone, and tools use the team’s shared access.'
      : `This is a 1on1, and tools act as ${name}.`,
    unconnected.length > 0 && `Not connected: ${unconnected.join(', ')}.`,
    resumedBy
      ? `${resumedBy} is connected now. Carry on with what ${name} asked, without repeating what is done:`
      : `${name} writes:`,
    text,
  ]
    .filter(Boolean)
    .join('\n');
}
