import { existsSync } from 'node:fs';
import { ConfigError } from '../config/config-error.js';
import type { GrantSettings } from './config/guard-config.js';
import { foldEmail, Roster } from './roster.js';
import type { Grant } from './store/grants.js';
import { type GuardStore, openGuardStore } from './store/open-guard-store.js';

/** The operator's commands. Each returns what to print, and works beside a running guard. */
export class GrantAdmin {
  private readonly store: GuardStore;
  private readonly roster: Roster;

  constructor({ database, teams }: GrantSettings) {
    if (!existsSync(database)) {
      throw new ConfigError(`There is no database at ${database}. Start the guard once, or check --config.`);
    }
    this.store = openGuardStore(database);
    this.roster = new Roster(teams);
  }

  list(): string {
    const rows = this.store.grants
      .all()
      .map((grant) => [
        grant.id,
        grant.person.email,
        grant.teamId,
        `${new Date(grant.refreshedAt).toISOString().slice(0, 16)}Z`,
        grant.clientName,
      ]);
    return rows.length === 0
      ? 'No grants.'
      : table([['GRANT', 'PERSON', 'TEAM', 'REFRESHED', 'CLIENT'], ...rows]);
  }

  useTeam(grantOrEmail: string, teamId: string): string {
    const grants = this.select(grantOrEmail);
    for (const { person } of grants) {
      if (this.roster.membership(person, teamId)) continue;
      const theirs = this.roster.teamsOf(person).map(({ id }) => id);
      throw new ConfigError(
        `${person.email} is not in team ${teamId}. Their teams: ${theirs.join(', ') || 'none'}.`,
      );
    }
    for (const { id } of grants) this.store.grants.move(id, teamId);
    return grants.map(({ id }) => `Grant ${id} uses team ${teamId} from its next refresh.`).join('\n');
  }

  revoke(grantOrEmail: string): string {
    const grants = this.select(grantOrEmail);
    for (const { id } of grants) this.store.grants.revoke(id);
    return grants.map(({ id }) => `Grant ${id} is revoked. Its access token ends within an hour.`).join('\n');
  }

  close(): void {
    this.store.close();
  }

  private select(grantOrEmail: string): Grant[] {
    const wanted = foldEmail(grantOrEmail.trim());
    const grants = this.store.grants
      .all()
      .filter(({ id, person }) => id === wanted || person.email === wanted);
    if (grants.length > 0) return grants;
    throw new ConfigError(
      `No grant has the id or email ${grantOrEmail}. List them with: slaude guard grants`,
    );
  }
}

function table(rows: string[][]): string {
  const widths: number[] = [];
  for (const row of rows) {
    for (const [column, cell] of row.entries()) widths[column] = Math.max(widths[column] ?? 0, cell.length);
  }
  const line = (row: string[]): string =>
    row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join('  ');
  return rows.map((row) => line(row).trimEnd()).join('\n');
}
