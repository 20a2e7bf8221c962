import type { Agent } from '../agent/agent.js';
import type { FlowEndings } from '../connect/flow-endings.js';
import type { SignInStarter } from '../connect/sign-in-starter.js';
import type { Audit } from '../db/audit.js';
import { isDirectMessage, type Place, placeKey } from '../db/place.js';
import type { Allowances } from '../threads/allowances.js';
import type { BlockedRequests } from '../threads/blocked-requests.js';
import type { Threads } from '../threads/threads.js';
import type { Caller } from './caller.js';
import type { Messenger } from './messenger.js';
import { slackErrorCode } from './slack-api.js';
import type { Tasks } from './tasks.js';
import type { TurnQueue } from './turns/turn-queue.js';
import { card, notice } from './views/blocks.js';
import { lockedCard, needsLockCard, openingCard, pastLockCard, releasedCard } from './views/lock-cards.js';

interface LockParts {
  managers: string[];
  threads: Threads;
  allowances: Allowances;
  blocked: BlockedRequests;
  turns: TurnQueue;
  agent: Agent;
  starter: SignInStarter;
  endings: FlowEndings;
  messenger: Messenger;
  tasks: Tasks;
  audit: Audit;
}

const ALWAYS_PRIVATE = notice('A direct message with me is always a 1on1.');
const INVITE_ME = notice(
  'I am not in this conversation. Invite me with /invite @slaude, or send me a direct message.',
);

/** `/1on1`, however it was asked for. */
export class LockActions {
  readonly #opening = new Map<string, Promise<unknown>>();

  constructor(private readonly parts: LockParts) {}

  /** Locks the caller's thread, or a new one if they are in none. Gives the place that is theirs now. */
  async lock(caller: Caller): Promise<Place | undefined> {
    const { threads, audit } = this.parts;
    const { user, place } = caller;
    if (isDirectMessage(place)) return caller.tell(ALWAYS_PRIVATE).then(() => place);
    if (place.thread === '') return this.openThread(caller);
    const initiator = threads.initiator(place);
    if (initiator === user) return caller.tell(notice('This thread is already your 1on1.')).then(() => place);
    if (!initiator) return this.#lock(caller, place, caller.ts);
    audit.record(user, 'refusal', place, 'lock: not the initiator');
    await caller.tell(needsLockCard({ ...place, owner: user }, initiator));
    return undefined;
  }

  async openThread(caller: Caller): Promise<Place | undefined> {
    const { channel } = caller.place;
    const posting = this.parts.messenger.post({ channel, thread: '' }, openingCard(caller.user));
    const locking = this.#whereInvited(caller, posting).then(
      (root) => root && this.#lock(caller, { channel, thread: root.ts }, Number(root.ts)),
    );
    const key = `${caller.user} ${channel}`;
    const opening = Promise.allSettled([this.#opening.get(key), locking]);
    this.#opening.set(key, opening);
    opening.then(() => this.#opening.get(key) === opening && this.#opening.delete(key));
    return locking;
  }

  /** A new thread is on show a moment before it is locked, and what its owner writes then must wait. */
  async opened(user: string, channel: string): Promise<void> {
    await this.#opening.get(`${user} ${channel}`);
  }

  mayRelease(place: Place, user: string): boolean {
    return this.parts.threads.initiator(place) === user || this.parts.managers.includes(user);
  }

  async release(caller: Caller): Promise<unknown> {
    const { threads, messenger, audit } = this.parts;
    const { user, place } = caller;
    if (isDirectMessage(place)) return caller.tell(ALWAYS_PRIVATE);
    if (place.thread === '')
      return caller.tell(notice('To release a 1on1, press Release in its thread, or type !1on1 off there.'));
    const initiator = threads.initiator(place);
    if (!initiator) return caller.tell(notice('This thread is not a 1on1, so there is nothing to release.'));
    if (!this.mayRelease(place, user)) {
      audit.record(user, 'refusal', place, 'release: not the initiator');
      return caller.tell(card(`This is <@${initiator}>’s 1on1, so only they or a manager can release it.`));
    }
    this.#release(place, initiator, caller.ts);
    audit.record(user, 'release', place, initiator === user ? '' : `held by ${initiator}`);
    return messenger.post(place, releasedCard(user));
  }

  /** For someone who is being forgotten: ends all that they have running, and frees their threads. */
  dismiss(user: string): void {
    const { threads, turns, audit } = this.parts;
    turns.stop((_place, asker) => asker === user);
    for (const place of threads.lockedBy(user)) {
      this.#release(place, user, Date.now() / 1000);
      audit.record(user, 'release', place, 'offboarded');
    }
  }

  async #lock(caller: Caller, place: Place, ts: number): Promise<Place | undefined> {
    const { threads, blocked, agent, starter, messenger, tasks, audit } = this.parts;
    const { user } = caller;
    threads.lock(place, user, ts);
    this.#changeHands(place);
    blocked.clear(place, user);
    agent.warm(user, place);
    tasks.run(() => starter.prepareAhead());
    audit.record(user, 'lock', place);
    // No lock stays unannounced: Slack can fail, and a shortcut works in channels that slaude is not in.
    const announcing = messenger.post(place, lockedCard(user, place)).catch((error) => {
      if (threads.initiator(place) === user) this.#release(place, user, ts);
      audit.record(user, 'release', place, 'could not be announced');
      throw error;
    });
    const posted = await this.#whereInvited(caller, announcing);
    if (posted) threads.noteNotice(place, posted.ts);
    return posted && place;
  }

  #release(place: Place, initiator: string, ts: number): void {
    const { threads, blocked, endings, messenger, tasks } = this.parts;
    const noticeTs = threads.release(place, ts);
    this.#changeHands(place);
    if (noticeTs)
      tasks.run(() =>
        messenger.update({ kind: 'message', channel: place.channel, ts: noticeTs }, pastLockCard(initiator)),
      );
    blocked.clear(place);
    endings.cancel(initiator, 'released', (flow) => placeKey(flow.place) === placeKey(place));
  }

  #changeHands(place: Place): void {
    const { turns, agent, allowances, tasks } = this.parts;
    turns.stop((at) => placeKey(at) === placeKey(place));
    tasks.run(() => agent.stopThread(place));
    allowances.clear(place);
  }

  async #whereInvited<Result>(caller: Caller, posting: Promise<Result>): Promise<Result | undefined> {
    try {
      return await posting;
    } catch (error) {
      if (!['not_in_channel', 'channel_not_found'].includes(slackErrorCode(error) ?? '')) throw error;
      await caller.tell(INVITE_ME);
      return undefined;
    }
  }
}
