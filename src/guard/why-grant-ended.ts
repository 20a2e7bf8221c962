import type { Context } from './context.js';
import type { Grant } from './store/grants.js';

const DAY = 86_400_000;

/** Nothing, while the grant holds. */
export function whyGrantEnded({ roster, grantDays }: Context, grant: Grant): string | undefined {
  if (!roster.membership(grant.person, grant.teamId)) return 'The membership has ended.';
  // The provider never says that it has disabled someone. Only a new sign-in shows it.
  if (Date.now() >= grant.createdAt + grantDays * DAY) return `A sign-in lasts ${grantDays} days here.`;
  return undefined;
}
