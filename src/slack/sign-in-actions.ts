import { explain, isExplained } from '../connect/connect-error.js';
import type { Disconnector } from '../connect/disconnector.js';
import type { FlowEndings } from '../connect/flow-endings.js';
import type { Flow, Flows } from '../connect/flows.js';
import { cancelled, type Outcome } from '../connect/outcome.js';
import type { OAuthCallback, Pastes } from '../connect/pastes.js';
import type { SignInFinisher } from '../connect/sign-in-finisher.js';
import type { SignInStarter } from '../connect/sign-in-starter.js';
import type { Audit } from '../db/audit.js';
import { APP_HOME, placeKey, TERMINAL } from '../db/place.js';
import type { Threads } from '../threads/threads.js';
import type { Caller } from './caller.js';
import type { ConnectionList } from './connection-list.js';
import type { Members } from './members.js';
import type { Messenger, Surface } from './messenger.js';
import { notice } from './views/blocks.js';
import { needsLockCard } from './views/lock-cards.js';
import { nextSteps, outcomeCard, pasteModal, signInCard } from './views/sign-in-cards.js';

interface SignInActionParts {
  threads: Threads;
  members: Members;
  starter: SignInStarter;
  finisher: SignInFinisher;
  disconnector: Disconnector;
  flows: Flows;
  endings: FlowEndings;
  pastes: Pastes;
  list: ConnectionList;
  messenger: Messenger;
  audit: Audit;
}

/** Connecting and disconnecting, as people do them in Slack. */
export class SignInActions {
  /** Flows being finished by a pasted message, whose outcome belongs under that message. */
  readonly #pastedBy = new Map<number, Caller>();

  constructor(private readonly parts: SignInActionParts) {}

  /** The one check in front of `/mcp` and all its buttons. */
  async asInitiator(caller: Caller, work: () => Promise<unknown>): Promise<unknown> {
    const { threads, audit } = this.parts;
    const { user, place } = caller;
    if (threads.identityFor(place, user) === user) return work();
    const initiator = threads.initiator(place);
    audit.record(
      user,
      'refusal',
      place,
      initiator ? 'connections: not the initiator' : 'connections: not a 1on1',
    );
    return caller.tell(needsLockCard({ ...place, owner: user }, initiator));
  }

  async connect(caller: Caller, server: string): Promise<void> {
    const { threads, members, starter, flows, list, messenger } = this.parts;
    const { user, place } = caller;
    list.leave(caller);
    const account = (await members.find(user))?.account ?? user;
    const isAllowed = (): boolean => threads.identityFor(place, user) === user;
    const earlier = flows.at(user, place);
    const flow = await starter
      .begin({ identity: user, place, server, account, isAllowed })
      .finally(async () => {
        // Before the new card, since after a double click the two are one message.
        if (earlier && !flows.byId(earlier.id))
          await messenger.update(surfaceOf(earlier), outcomeCard(earlier, cancelled('replaced')));
      });
    this.track(flow, await caller.show(signInCard(flow)));
  }

  /** Remembers where the flow is on show, so that its end can be shown there, even after a restart. */
  track(flow: Flow, surface: Surface | undefined): void {
    if (surface) this.parts.flows.showOn(flow, JSON.stringify(surface));
  }

  async disconnect(caller: Caller, server: string): Promise<void> {
    const { disconnector, list } = this.parts;
    const { user, place } = caller;
    list.leave(caller);
    const report = await disconnector.disconnect(user, place, server);
    await caller.show(notice(report, undefined, ...nextSteps({ ...place, owner: user })));
    if (place.channel === APP_HOME.channel) await list.showHome(user);
  }

  async cancel(caller: Caller): Promise<void> {
    const flow = this.parts.flows.at(caller.user, caller.place);
    if (flow) this.parts.endings.end(flow, cancelled('cancelled'));
    else await caller.tell(notice('You have no sign-in under way here.'));
  }

  async pasteInThread(caller: Caller, callback: OAuthCallback): Promise<void> {
    const flow = this.parts.pastes.flowFor(callback, caller.user, caller.place);
    const isFirst = !this.#pastedBy.has(flow.id);
    if (isFirst) this.#pastedBy.set(flow.id, caller);
    try {
      await this.parts.finisher.finish(flow, callback);
    } finally {
      if (isFirst) this.#pastedBy.delete(flow.id);
    }
  }

  async pasteInModal(modalId: string, flow: Flow, callback: OAuthCallback): Promise<void> {
    const { finisher, messenger } = this.parts;
    try {
      const outcome = await finisher.finish(flow, callback);
      await messenger.update({ kind: 'modal', id: modalId }, outcomeCard(flow, outcome));
    } catch (error) {
      await messenger.updateModal(modalId, pasteModal(flow, explain(error).message));
      if (!isExplained(error)) throw error;
    }
  }

  /** Makes the flow's card say how it ended, or tells the person where the card cannot be changed. */
  async announce(flow: Flow, outcome: Outcome): Promise<void> {
    const { messenger, list } = this.parts;
    const { identity: user, place } = flow;
    if (place.channel === TERMINAL || outcome.code === 'replaced') return;
    const pasted = this.#pastedBy.get(flow.id);
    const card = outcomeCard(flow, outcome);
    const surface = surfaceOf(flow);
    const isNews = outcome.result !== 'cancelled' || outcome.code === 'cancelled';
    if (pasted)
      await Promise.all([
        pasted.tell(card),
        messenger.update(surface, notice(`This sign-in to ${flow.server} is over: you pasted its address.`)),
      ]);
    else if (!(await messenger.update(surface, card)) && isNews) await messenger.whisper(place, user, card);
    if (placeKey(place) === placeKey(APP_HOME) && outcome.result === 'connected') await list.showHome(user);
  }
}

function surfaceOf({ surface }: Flow): Surface | undefined {
  return surface === undefined ? undefined : JSON.parse(surface);
}
