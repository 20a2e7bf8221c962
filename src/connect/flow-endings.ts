import { EventEmitter } from 'node:events';
import type { Logger } from '../config/create-logger.js';
import type { Identity } from '../config/identity.js';
import type { Audit } from '../db/audit.js';
import type { Place } from '../db/place.js';
import type { Clients } from './clients.js';
import type { CodeHistory } from './code-history.js';
import type { Discoveries } from './discoveries.js';
import type { Flow, Flows } from './flows.js';
import { type Cancellation, cancelled, expired, INTERRUPTED, type Outcome } from './outcome.js';

interface EndingParts {
  flows: Flows;
  codes: CodeHistory;
  clients: Clients;
  discoveries: Discoveries;
  audit: Audit;
  log: Logger;
}

/** Every flow ends here, exactly once, and `ended` tells whoever shows it. */
export class FlowEndings extends EventEmitter<{
  ended: [flow: Flow, outcome: Outcome];
  refused: [cause: string];
}> {
  readonly #stored = new Map<number, Flow>();

  /** Writes that a full disk refused, by flow. Each is tried until it works, so that no flow stays stuck. */
  readonly #owed = new Map<number, () => void>();

  constructor(private readonly parts: EndingParts) {
    super();
  }

  /** Its token is in the store, so it is too late to say that it was cancelled and nothing changed. */
  markStored(flow: Flow): void {
    this.#stored.set(flow.id, flow);
  }

  end(flow: Flow, outcome: Outcome): void {
    const { flows, codes, clients, discoveries, audit } = this.parts;
    const owed = this.#owed.get(flow.id);
    if (owed) this.#write(flow, owed);
    if (this.#owed.has(flow.id)) return;
    const worked = outcome.result === 'connected';
    let removed: Flow | undefined = flow;
    this.#write(flow, () => {
      removed = flows.remove(flow);
      if (!removed) return;
      clients.judge(flow.server, flow.handshake.client, worked || this.#stored.has(flow.id));
      if (!worked) codes.noteUnfinished(flow);
    });
    const ended = removed ?? this.#stored.get(flow.id);
    if (!ended) return;
    const isStored = this.#stored.delete(flow.id);
    if (isStored && outcome.result === 'cancelled' && outcome.code !== 'removed') {
      this.markStored(ended);
      return;
    }
    if (outcome.result === 'failed') discoveries.drop(flow.server);
    const detail = isStored ? flow.server : `connect ${flow.server}: ${outcome.code}`;
    audit.record(flow.identity, isStored ? 'connect' : 'refusal', flow.place, detail);
    this.emit('ended', ended, outcome);
  }

  /** For a claimed flow that does not end after all. */
  reopen(flow: Flow): void {
    this.#write(flow, () => this.parts.flows.reopen(flow));
  }

  /** For a sign-in that never got as far as a link. */
  refuse(identity: Identity, place: Place, server: string, cause: string): void {
    this.parts.audit.record(identity, 'refusal', place, `connect ${server}: ${cause}`);
    this.emit('refused', cause);
  }

  cancel(identity: Identity, why: Cancellation, which: (flow: Flow) => boolean = () => true): void {
    for (const flow of this.parts.flows.openOf(identity).filter(which)) this.end(flow, cancelled(why));
  }

  /** Ends the flows whose time is up, and makes the writes that are owed. */
  catchUp(): void {
    for (const [id, write] of this.#owed) this.#write({ id }, write);
    for (const flow of this.parts.flows.expired()) this.end(flow, expired(flow));
  }

  /** A code that may have reached the provider is never sent again. */
  failInterrupted(): void {
    for (const flow of this.parts.flows.interrupted()) this.end(flow, INTERRUPTED);
  }

  #write({ id }: Pick<Flow, 'id'>, write: () => void): void {
    try {
      write();
      this.#owed.delete(id);
    } catch (err) {
      if (!this.#owed.has(id))
        this.parts.log.error({ err }, 'could not record the end of a sign-in; trying again');
      this.#owed.set(id, write);
    }
  }
}
