import { mkdirSync } from 'node:fs';
import type { RemoteServer } from '../config/server.js';
import { clearNeedsAuth } from './clear-needs-auth.js';
import { credentialsPath, readCredentials, writeCredentials } from './credentials-file.js';
import type { Entry } from './entry.js';
import { oauthKey } from './oauth-key.js';
import { withStoreErrors } from './store-error.js';
import { withEntryLocks } from './with-locks.js';

/**
 * Makes `grant` the server's whole entry and keeps everything else in the file. The locks can take a
 * while, so `stillWanted` is asked once they are held; false is returned, and nothing written, if it says no.
 */
export function writeEntry(
  configDir: string,
  server: RemoteServer,
  grant: Omit<Entry, 'serverName' | 'serverUrl'>,
  { stillWanted }: { stillWanted?: () => boolean } = {},
): Promise<boolean> {
  const key = oauthKey(server);
  const entry: Entry = {
    ...grant,
    serverName: server.name,
    serverUrl: server.url,
    // Some registrations answer with an empty secret, which means that there is none.
    clientSecret: grant.clientSecret || undefined,
  };

  return withStoreErrors(credentialsPath(configDir), () => {
    mkdirSync(configDir, { recursive: true, mode: 0o700 });
    return withEntryLocks(configDir, key, async (assertHeld) => {
      const credentials = await readCredentials(configDir);
      if (stillWanted && !stillWanted()) return false;
      // First, so that any failure leaves the old entry in place.
      clearNeedsAuth(configDir, [server.name]);
      credentials.mcpOAuth[key] = entry;
      await writeCredentials(configDir, credentials, assertHeld);
      return true;
    });
  });
}
