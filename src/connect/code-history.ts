import { hash } from 'node:crypto';
import type { Identity } from '../config/identity.js';
import { APP_HOME, isDirectMessage, type Place } from '../db/place.js';
import { Table } from '../db/table.js';
import type { Flow } from './flows.js';

const MEMORY_MS = 24 * 60 * 60_000;

/** A day's memory of codes, as hashes, so that one pasted again or too late is known for what it is. */
export class CodeHistory extends Table {
  spend(code: string, flow: Flow): void {
    this.sql('INSERT OR REPLACE INTO spent_codes VALUES (?, ?, ?)').run(
      hash('sha256', code),
      flow.id,
      Date.now(),
    );
  }

  /** The id of the flow that it was redeemed for. */
  spentOn(code: string): number | undefined {
    return this.sql<number>('SELECT flow_id FROM spent_codes WHERE hash = ?')
      .pluck()
      .get(hash('sha256', code));
  }

  /** The person may still hold a code that slaude has never seen. */
  noteUnfinished({ identity, place }: Flow): void {
    this.sql('INSERT OR REPLACE INTO unfinished_flows VALUES (?, ?, ?)').run(
      identity,
      place.channel,
      Date.now(),
    );
  }

  hasUnfinished(identity: Identity, place: Place): boolean {
    const select = this.sql('SELECT 1 FROM unfinished_flows WHERE identity = ? AND channel IN (?, ?)');
    return select.get(identity, place.channel, isDirectMessage(place) ? APP_HOME.channel : '') !== undefined;
  }

  sweep(): void {
    this.sql('DELETE FROM spent_codes WHERE spent_at < ?').run(Date.now() - MEMORY_MS);
    this.sql('DELETE FROM unfinished_flows WHERE ended_at < ?').run(Date.now() - MEMORY_MS);
  }
}
