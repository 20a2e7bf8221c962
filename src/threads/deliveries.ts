import type { Place } from '../db/place.js';
import { Table } from '../db/table.js';

// Slack's last retry comes after five minutes, or within a day where delayed events are on.
const MEMORY_MS = 25 * 60 * 60_000;

/** The messages that have arrived, so that each is handled once and none is lost in silence. */
export class Deliveries extends Table {
  #isFrozen = false;

  /** False for a message that has arrived before. */
  admit(channel: string, ts: string): boolean {
    return (
      this.sql('INSERT OR IGNORE INTO deliveries VALUES (?, ?, ?, NULL)').run(channel, ts, Date.now())
        .changes > 0
    );
  }

  awaitAnswer(place: Place, ts: string): void {
    this.sql('UPDATE deliveries SET unanswered_thread = :thread WHERE channel = :channel AND ts = ?').run(
      ts,
      place,
    );
  }

  /** At shutdown: a turn that ends from now on was cut off, and the next run tells its thread. */
  freeze(): void {
    this.#isFrozen = true;
  }

  answered(channel: string, ts: string): void {
    if (this.#isFrozen) return;
    this.sql('UPDATE deliveries SET unanswered_thread = NULL WHERE channel = ? AND ts = ?').run(channel, ts);
  }

  /** The threads that the last run left waiting, each given once. */
  takeUnanswered(): Place[] {
    const waiting = 'unanswered_thread IS NOT NULL';
    const places = this.sql<Place>(
      `SELECT DISTINCT channel, unanswered_thread AS thread FROM deliveries WHERE ${waiting}`,
    ).all();
    this.sql(`UPDATE deliveries SET unanswered_thread = NULL WHERE ${waiting}`).run();
    return places;
  }

  sweep(): void {
    this.sql('DELETE FROM deliveries WHERE received_at < ?').run(Date.now() - MEMORY_MS);
  }
}
