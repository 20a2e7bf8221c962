import { Conversations } from '../agent/conversations.js';
import type { Disconnector } from '../connect/disconnector.js';
import type { Place } from '../db/place.js';
import { Allowances } from '../threads/allowances.js';
import { BlockedRequests } from '../threads/blocked-requests.js';
import { Threads } from '../threads/threads.js';
import type { Core } from './open-core.js';

/** Removes all that slaude holds for a person but the record of what they did. Gives what became of each token. */
export async function offboard(
  { db, audit }: Core,
  disconnector: Disconnector,
  user: string,
  place: Place,
): Promise<string[]> {
  const reports = await disconnector.erase(user, place);
  // A running bot has released them by now, and changed their notices.
  const threads = new Threads(db);
  for (const locked of threads.lockedBy(user)) {
    threads.release(locked, Date.now() / 1000);
    audit.record(user, 'release', locked, 'offboarded');
  }
  for (const table of [new Conversations(db), new Allowances(db), new BlockedRequests(db)])
    table.forget(user);
  audit.record(user, 'forget', place);
  return reports;
}
