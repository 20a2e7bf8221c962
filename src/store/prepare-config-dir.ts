import { chmodSync, mkdirSync, statSync } from 'node:fs';
import { clearNeedsAuth } from './clear-needs-auth.js';
import { credentialsPath, readCredentials } from './credentials-file.js';
import { removeUnfinishedFiles } from './replace-file.js';
import { isDamage, withStoreErrors } from './store-error.js';
import { withLocks, writeLock } from './with-locks.js';

/** Makes a config dir safe to start a CLI in. A damaged credentials file is left as it is. */
export function prepareConfigDir(configDir: string): Promise<void> {
  return withStoreErrors(configDir, () => {
    mkdirSync(configDir, { recursive: true, mode: 0o700 });
    restoreMode(configDir, 0o700);

    // Taking the lock outlasts an abandoned one. A CLI left to wait on that can spend its refresh token twice.
    return withLocks([writeLock(configDir)], async () => {
      restoreMode(credentialsPath(configDir), 0o600);
      removeUnfinishedFiles(configDir);
      try {
        const entries = Object.values((await readCredentials(configDir)).mcpOAuth);
        // A CLI that was starting while the entry was written can have put the name back.
        clearNeedsAuth(
          configDir,
          entries.filter(({ accessToken }) => accessToken).map(({ serverName }) => serverName),
        );
      } catch (error) {
        if (!isDamage(error)) throw error;
      }
    });
  });
}

// Kubernetes opens a volume's files to their group each time it mounts it.
function restoreMode(path: string, mode: number): void {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (stats && (stats.mode & 0o777) !== mode) chmodSync(path, mode);
}
