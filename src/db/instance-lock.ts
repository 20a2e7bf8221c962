import { closeSync, existsSync, openSync } from 'node:fs';
import Sqlite from 'better-sqlite3';

/**
 * An exclusive SQLite transaction is a lock that the system drops when its holder dies, however it dies.
 * Gives the function that releases it, or undefined if another process has had it for all of `waitMs`.
 */
export function takeInstanceLock(path: string, waitMs = 0): (() => void) | undefined {
  if (!existsSync(path)) closeSync(openSync(path, 'a', 0o600));
  const db = new Sqlite(path, { timeout: waitMs });
  try {
    db.pragma('journal_mode = MEMORY');
    db.exec('BEGIN EXCLUSIVE');
    return () => db.close();
  } catch (error) {
    db.close();
    if (error instanceof Sqlite.SqliteError && error.code === 'SQLITE_BUSY') return undefined;
    throw error;
  }
}
