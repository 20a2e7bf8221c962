import { randomUUID } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { ToolCall } from '../../agent/turn.js';
import type { Logger } from '../../config/create-logger.js';
import type { ApprovalRules } from '../../config/server.js';
import type { Audit } from '../../db/audit.js';
import { type Place, placeKey } from '../../db/place.js';
import type { Allowances } from '../../threads/allowances.js';
import type { Caller } from '../caller.js';
import type { Messenger, Surface } from '../messenger.js';
import { ARGUMENTS_LIMIT, approvalCards, argumentsText, callName } from '../views/approval-card.js';
import { type Card, card, notice } from '../views/blocks.js';

interface ApprovalParts {
  rules: ApprovalRules;
  minutes: number;
  allowances: Allowances;
  messenger: Messenger;
  audit: Audit;
  log: Logger;
}

interface Question {
  call: ToolCall;
  place: Place;
  user: string;
  asPerson: boolean;
  signal: AbortSignal;
}

export type Answer = 'allow' | 'allow_thread' | 'deny';
type Ending = Answer | 'timeout' | 'stopped';

const ENDINGS: Record<Ending, { shown: string; objection?: string }> = {
  allow: { shown: ':white_check_mark: You allowed' },
  allow_thread: { shown: ':white_check_mark: For the rest of this thread, you allowed' },
  deny: {
    shown: ':no_entry_sign: You denied',
    objection: 'The person denied this call.',
  },
  timeout: {
    shown: ':no_entry_sign: No answer came in time, so I did not run',
    objection: 'Nobody approved this call in time, so it was denied.',
  },
  stopped: {
    shown: ':no_entry_sign: I was stopped, and did not run',
    objection: 'slaude was stopped, so this call was denied.',
  },
};

const NO_LONGER_WAITING = notice(
  'This request is no longer waiting: I have been restarted since. If you had not answered, it was not run.',
);

/** Asks before a tool acts. Questions live in memory alone, so a restart denies them. */
export class Approvals {
  readonly #open = new Map<string, { question: Question; end(ending: Ending): void }>();
  /** So that a second click gets the same answer as the first. */
  readonly #ended = new LRUCache<string, Card>({ max: 1000 });
  #isClosed = false;

  constructor(private readonly parts: ApprovalParts) {}

  isNeeded({ call, place, user }: Question): boolean {
    const { rules, allowances } = this.parts;
    if (matches(rules.alwaysAsk, call)) return true;
    if (call.readOnly || matches(rules.neverAsk, call)) return false;
    return !allowances.has({ ...place, user, server: call.server, tool: call.tool });
  }

  /** Gives the reason for the model, unless the call is allowed. */
  async ask(question: Question): Promise<string | undefined> {
    const { minutes, messenger, audit, log } = this.parts;
    const { call, place, user, signal } = question;
    if (this.#isClosed || signal.aborted) return ENDINGS.stopped.objection;
    if (argumentsText(call).length > ARGUMENTS_LIMIT) {
      return `The arguments are over ${ARGUMENTS_LIMIT} characters, too long to show for approval. Send less at a time.`;
    }
    const id = randomUUID();
    const answered = new Promise<Ending>((resolve) => {
      const end = (ending: Ending): void => {
        this.#open.delete(id);
        this.#ended.set(id, endingCard(ending, call));
        resolve(ending);
      };
      this.#open.set(id, { question, end });
    });
    const stop = (): void => this.#open.get(id)?.end('stopped');
    const timer = setTimeout(() => this.#open.get(id)?.end('timeout'), minutes * 60_000);
    signal.addEventListener('abort', stop);
    try {
      const surface = await this.#show(id, question);
      const ending = await answered;
      audit.record(user, 'approval', place, `${call.server}/${call.tool}: ${ending}`);
      if (ending === 'timeout' || ending === 'stopped')
        await messenger.update(surface, endingCard(ending, call));
      return ENDINGS[ending].objection;
    } catch (err) {
      log.error({ err }, 'could not ask for approval');
      return 'Slack did not deliver the request for approval, so the call was not made.';
    } finally {
      clearTimeout(timer);
      signal.removeEventListener('abort', stop);
      this.#open.delete(id);
    }
  }

  async answer(caller: Caller, id: string, answer: Answer): Promise<void> {
    const open = this.#open.get(id);
    if (open) {
      const { call, place, user } = open.question;
      if (user !== caller.user) return;
      if (answer === 'allow_thread')
        this.parts.allowances.add({ ...place, user, server: call.server, tool: call.tool });
      open.end(answer);
    }
    await caller.show(this.#ended.get(id) ?? NO_LONGER_WAITING);
  }

  /** A private card is lost at a reload, and the thread would wait with nothing to press. */
  async remind(place: Place, user: string): Promise<void> {
    for (const [id, { question }] of this.#open) {
      if (question.user === user && placeKey(question.place) === placeKey(place))
        await this.#show(id, question);
    }
  }

  /** At shutdown, so that no turn waits for a click that cannot arrive. */
  close(): void {
    this.#isClosed = true;
    for (const { end } of this.#open.values()) end('stopped');
  }

  async #show(id: string, { call, place, user, asPerson }: Question): Promise<Surface | undefined> {
    const { rules, minutes, messenger } = this.parts;
    const terms = { asPerson, minutes, canRemember: !matches(rules.alwaysAsk, call) };
    let surface: Surface | undefined;
    for (const part of approvalCards(call, terms, { ...place, owner: user, approval: id })) {
      surface = await messenger.whisper(place, user, part);
    }
    return surface;
  }
}

function endingCard(ending: Ending, call: ToolCall): Card {
  return card(`${ENDINGS[ending].shown} ${callName(call)}.`);
}

function matches(patterns: string[], { server, tool }: ToolCall): boolean {
  return patterns.some((pattern) => {
    const source = pattern.replace(/[^\w*]/g, '\\$&').replaceAll('*', '.*');
    return new RegExp(`^${source}$`, 's').test(`${server}/${tool}`);
  });
}
