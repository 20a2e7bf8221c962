import type { RemoteServer } from '../config/server.js';
import type { Discovery } from './discover.js';

/** Never the authorization server's own list, which may hold far more than this server needs. */
export function chooseScope(
  server: RemoteServer,
  discovery: Discovery,
  stepUp?: { granted?: string; wanted: string },
): string | undefined {
  const offline = discovery.metadata.scopes_supported?.includes('offline_access') ? 'offline_access' : '';
  // GitHub and Slack report what they granted with commas.
  const granted = stepUp?.granted?.replaceAll(',', ' ');
  const parts = [server.oauth.scopes || discovery.scope, granted, stepUp?.wanted, offline];
  return [...new Set(parts.join(' ').match(/\S+/g))].join(' ') || undefined;
}
