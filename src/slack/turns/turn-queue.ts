import { type Place, placeKey } from '../../db/place.js';
import type { BlockedRequests } from '../../threads/blocked-requests.js';
import type { Unanswered } from '../../threads/unanswered.js';
import type { Tasks } from '../tasks.js';
import type { Asked } from './build-prompt.js';
import { runTurn, type TurnParts, type TurnResult } from './run-turn.js';

interface QueueParts extends TurnParts {
  blocked: BlockedRequests;
  unanswered: Unanswered;
  tasks: Tasks;
  onTurnEnd(result: TurnResult, seconds: number): void;
}

interface Waiting {
  asked: Asked;
  abort: AbortController;
}

/** Half of the default number of processes, so that no one person can take them all. */
export const MAX_UNANSWERED = 25;

/** Runs each thread's requests one at a time, in the order they came. */
export class TurnQueue {
  readonly #byUser = new Map<string, Set<Waiting>>();
  readonly #latest = new Map<string, Waiting>();

  constructor(private readonly parts: QueueParts) {}

  hasRoomFor(user: string): boolean {
    return (this.#byUser.get(user)?.size ?? 0) < MAX_UNANSWERED;
  }

  /** Settles when the request has been answered or stopped. */
  async add(asked: Asked): Promise<void> {
    const { place, user } = asked;
    const key = placeKey(place);
    const { blocked, unanswered, tasks } = this.parts;
    blocked.clear(place);
    const waiting = { asked, abort: new AbortController() };
    const theirs = this.#byUser.get(user) ?? new Set();
    this.#byUser.set(user, theirs.add(waiting));
    this.#latest.set(key, waiting);
    try {
      await unanswered.during(user, place, () => tasks.inOrder(`turn ${key}`, () => this.#run(waiting)));
    } finally {
      // A question that it left open, as when its CLI died, must not be answerable later.
      waiting.abort.abort();
      theirs.delete(waiting);
      if (theirs.size === 0) this.#byUser.delete(user);
      if (this.#latest.get(key) === waiting) this.#latest.delete(key);
    }
  }

  /** Carries on, once, with what was waiting for this sign-in. */
  resume(user: string, server: string): void {
    const { blocked, threads, tasks } = this.parts;
    for (const request of blocked.waitingFor(user, server)) {
      if (threads.identityFor(request.place, user) !== user) continue;
      // The lock may be newer than the request, and the prompt then covers the thread up to it.
      const ts = Math.max(request.ts, threads.lastChange(request.place));
      tasks.run(() => this.add({ ...request, ts, resumedBy: server }));
    }
  }

  /** Interrupts what is running and drops what is waiting. False if there was nothing. */
  stop(matches: (place: Place, user: string) => boolean): boolean {
    const all = [...this.#byUser.values()].flatMap((theirs) => [...theirs]);
    const stopped = all.filter(
      ({ asked, abort }) => !abort.signal.aborted && matches(asked.place, asked.user),
    );
    for (const { abort } of stopped) abort.abort();
    return stopped.length > 0;
  }

  async #run(waiting: Waiting): Promise<void> {
    const { threads, blocked, onTurnEnd } = this.parts;
    const { asked, abort } = waiting;
    const identity = threads.identityFor(asked.place, asked.user);
    if (abort.signal.aborted || identity === undefined) return;
    const started = performance.now();
    const result = await runTurn(this.parts, asked, identity, {
      signal: abort.signal,
      onBlocked: (server) => {
        if (this.#latest.get(placeKey(asked.place)) === waiting) blocked.add(asked, server);
      },
    });
    onTurnEnd(result, (performance.now() - started) / 1000);
  }
}
