import { createHash } from 'node:crypto';
import type { RemoteServer } from '../config/server.js';

/** Where the CLI looks for a server's entry. The order of fields and of headers counts: nothing is sorted. */
export function oauthKey({
  name,
  type,
  url,
  headers,
}: Pick<RemoteServer, 'name' | 'type' | 'url' | 'headers'>): string {
  const digest = createHash('sha256').update(JSON.stringify({ type, url, headers })).digest('hex');
  return `${name}|${digest.slice(0, 16)}`;
}
