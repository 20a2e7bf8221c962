import { type Identity, SHARED } from '../../config/identity.js';
import type { ServerDirectory } from '../../connect/server-directory.js';
import { needsSignIn, type Status, type Statuses } from '../../connect/statuses.js';
import type { Request } from '../../threads/blocked-requests.js';
import type { Card } from '../views/blocks.js';
import { needsLockCard } from '../views/lock-cards.js';
import { offerCard } from '../views/sign-in-cards.js';

export interface OfferParts {
  servers: ServerDirectory;
  statuses: Statuses;
}

/** The servers that stood in one turn's way, and the buttons to offer for them when it ends. */
export class Offers {
  readonly #suspects = new Map<string, 'failed' | 'requested'>();

  constructor(
    private readonly parts: OfferParts,
    private readonly request: Request,
    private readonly identity: Identity,
  ) {}

  noteFailure(server: string): void {
    if (!this.#suspects.has(server)) this.#suspects.set(server, 'failed');
  }

  /** Gives what the model is told. */
  async noteRequest(server: string): Promise<string> {
    const status = this.identity === SHARED ? undefined : await this.#status(server);
    if (status?.state === 'unreachable')
      return `${server} cannot be reached right now, so signing in would not help.`;
    if (status && !needsSignIn(status))
      return `${server} needs no new sign-in. If its tools are missing, they are still loading.`;
    this.#suspects.set(server, 'requested');
    return `The person will get a button to connect ${server}. Say so in one sentence and stop.`;
  }

  /** A tool fails for many reasons, so the server itself is asked whether a sign-in is what it lacks. */
  async cards(): Promise<{ server: string; card: Card }[]> {
    const { place, user } = this.request;
    const value = { ...place, owner: user };
    const offers = [...this.#suspects].map(async ([server, why]) => {
      const lockOffer = [{ server, card: needsLockCard({ ...value, server }, undefined) }];
      if (this.identity === SHARED && why === 'requested') return lockOffer;
      const status = await this.#status(server);
      if (!status || !needsSignIn(status)) return [];
      return this.identity === SHARED ? lockOffer : [{ server, card: offerCard(status, value) }];
    });
    return (await Promise.all(offers)).flat();
  }

  async #status(name: string): Promise<Status | undefined> {
    const server = this.parts.servers
      .takingSignIn(this.identity)
      .find((candidate) => candidate.name === name);
    return server && this.parts.statuses.of(this.identity, server);
  }
}
