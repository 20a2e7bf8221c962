import { isDeepStrictEqual } from 'node:util';
import { explain } from '../connect/connect-error.js';
import type { SignInStarter } from '../connect/sign-in-starter.js';
import type { Statuses } from '../connect/statuses.js';
import { APP_HOME } from '../db/place.js';
import { within } from '../http/within.js';
import { type Caller, callerKey } from './caller.js';
import type { Messenger, Surface } from './messenger.js';
import type { Tasks } from './tasks.js';
import { type Card, notice } from './views/blocks.js';
import { connectionsCard, correctionsCard, pageOf } from './views/connections-card.js';
import { homeCard } from './views/home-card.js';

interface ListParts {
  statuses: Statuses;
  starter: SignInStarter;
  messenger: Messenger;
  tasks: Tasks;
  assertEnabled(): Promise<void>;
}

// Two updates at most, as a `response_url` has five uses: one for the quick servers, one for the last.
const FILL_IN_WAITS_MS = [1500, 60_000];

/** Shows a person's connections at once, and fills in the slow servers as they answer. */
export class ConnectionList {
  readonly #filling = new Map<string, symbol>();

  constructor(private readonly parts: ListParts) {}

  async show(caller: Caller, page = 0, frame = (card: Card): Card => card): Promise<void> {
    const { statuses, starter, messenger, tasks, assertEnabled } = this.parts;
    const { user, place } = caller;
    await assertEnabled();
    const survey = await statuses.survey(user);
    const value = { ...place, owner: user };
    const render = (): Card => frame(connectionsCard(survey.current(), page, value));
    let { shown } = pageOf(survey.current(), page);
    let surface = await caller.show(render());
    tasks.run(() => starter.prepareAhead());

    const key = callerKey(caller);
    const mine = Symbol();
    this.#filling.set(key, mine);
    tasks.run(async () => {
      for (const waitMs of FILL_IN_WAITS_MS) {
        await within(waitMs, survey.complete);
        if (this.#filling.get(key) !== mine) return;
        const known = pageOf(survey.current(), page).shown;
        const changed = known.filter((status, index) => !isDeepStrictEqual(status, shown[index]));
        shown = known;
        if (changed.length === 0 || (await messenger.update(surface, render()))) continue;
        surface = undefined;
        await caller.tell(correctionsCard(changed, value));
      }
      if (this.#filling.get(key) === mine) this.leave(caller);
    });
  }

  async showHome(user: string, page = 0): Promise<void> {
    const home: Surface = { kind: 'home', user };
    const publish = (card: Card): Promise<Surface> =>
      this.parts.messenger.update(home, card).then(() => home);
    const caller = { user, place: APP_HOME, ts: 0, show: publish, tell: async () => undefined };
    await this.show(caller, page, homeCard).catch((error) =>
      publish(homeCard(notice(explain(error).message, ':warning:'))),
    );
  }

  /** The person has moved on, and a late update would put the list back over what they see now. */
  leave(caller: Caller): void {
    this.#filling.delete(callerKey(caller));
  }
}
