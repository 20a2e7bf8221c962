import { statSync } from 'node:fs';
import { credentialsPath, readCredentials, writeCredentials } from './credentials-file.js';
import type { Entry } from './entry.js';
import { withStoreErrors } from './store-error.js';
import { withEntryLocks } from './with-locks.js';

/** Returns what it removed. A refresh under way finishes first, so those are the tokens to revoke. */
export function removeEntry(configDir: string, key: string): Promise<Entry | undefined> {
  return withStoreErrors(credentialsPath(configDir), () => {
    if (!statSync(configDir, { throwIfNoEntry: false })) return undefined;
    return withEntryLocks(configDir, key, async (assertHeld) => {
      const credentials = await readCredentials(configDir);
      const { [key]: removed, ...mcpOAuth } = credentials.mcpOAuth;
      if (removed) await writeCredentials(configDir, { ...credentials, mcpOAuth }, assertHeld);
      return removed;
    });
  });
}
