import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

/** While its cache names a server, a new CLI reports `needs-auth` without trying the stored token. */
export function clearNeedsAuth(configDir: string, serverNames: string[]): void {
  const path = join(configDir, 'mcp-needs-auth-cache.json');
  let cached: [string, unknown][];
  try {
    cached = Object.entries(JSON.parse(readFileSync(path, 'utf8')));
  } catch {
    // A missing or damaged cache hides nothing, which is also why a plain write is enough below.
    return;
  }
  const kept = cached.filter(([name]) => !serverNames.includes(name));
  if (kept.length < cached.length) writeFileSync(path, JSON.stringify(Object.fromEntries(kept)));
}
