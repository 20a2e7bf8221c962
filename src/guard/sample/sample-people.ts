import type { Person, Team } from '../roster.js';

export const SAMPLE_PEOPLE: Person[] = [
  { subject: 'alice', name: 'Alice', email: 'alice@example.com' },
  { subject: 'bob', name: 'Bob', email: 'bob@example.com' },
  { subject: 'team-bot', name: 'Team bot', email: 'bot@example.com' },
];

export const SAMPLE_TEAMS: Team[] = [
  { id: 'support', name: 'Support', detail: 'Customer tickets and help articles', members: ['example.com'] },
  { id: 'finance', name: 'Finance', detail: 'Invoices and budgets', members: ['alice@example.com'] },
];
