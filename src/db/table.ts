import type { Statement } from 'better-sqlite3';
import type { Database } from './open-database.js';

/** A base for the classes that own a table: each statement is prepared once. */
export abstract class Table {
  readonly #statements = new Map<string, Statement>();

  constructor(protected readonly db: Database) {}

  protected sql<Row = never>(source: string): Statement<unknown[], Row> {
    const statement = this.#statements.get(source) ?? this.db.prepare(source);
    this.#statements.set(source, statement);
    return statement as Statement<unknown[], Row>;
  }
}
