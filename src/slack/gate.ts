import type { Logger } from '../config/create-logger.js';
import { explain, logProblem } from '../connect/connect-error.js';
import type { Audit } from '../db/audit.js';
import type { Caller } from './caller.js';
import type { Members } from './members.js';
import { RateLimit } from './rate-limit.js';
import { notice } from './views/blocks.js';

const ACTIONS_PER_MINUTE = 120;
const REFUSAL_INTERVAL_MS = 10_000;

/** What every message and click passes before it is acted on, and what answers if it then fails. */
export class Gate {
  readonly #actions = new RateLimit(ACTIONS_PER_MINUTE, 60_000);
  readonly #refusals = new RateLimit(1, REFUSAL_INTERVAL_MS);

  constructor(private readonly parts: { members: Members; audit: Audit; log: Logger }) {}

  /** Runs `work` for a full member who is within the rate limit. */
  admit(caller: Caller, work: () => Promise<unknown>): Promise<void> {
    return this.reporting(caller, async () => {
      if (!this.#actions.allows(caller.user)) {
        const limit = `That is more than ${ACTIONS_PER_MINUTE} messages and clicks in a minute, so I am skipping the rest. Wait a minute, then try again.`;
        return this.refuse(caller, 'rate limit', limit);
      }
      if (await this.parts.members.find(caller.user)) return work();
      return this.refuse(caller, 'not a full member', 'I can only help full members of this workspace.');
    });
  }

  /** Says so at most once in ten seconds, or a flood would be answered with a flood. It holds nobody up. */
  refuse(caller: Caller, reason: string, message: string): void {
    if (!this.#refusals.allows(`${caller.user} ${reason}`)) return;
    this.parts.audit.record(caller.user, 'refusal', caller.place, reason);
    caller.tell(notice(message)).catch((err) => this.parts.log.warn({ err }, 'could not deliver a refusal'));
  }

  async reporting(caller: Caller, work: () => Promise<unknown>): Promise<void> {
    try {
      await work();
    } catch (err) {
      logProblem(this.parts.log, caller.user, err);
      await caller.tell(notice(explain(err).message, ':warning:'));
    }
  }
}
