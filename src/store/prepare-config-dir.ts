import { chmodSync, mkdirSync, readFileSync, renameSync, statSync } from 'node:fs';
import { clearNeedsAuth } from './clear-needs-auth.js';
import { credentialsPath, damagedPath, readCredentials } from './credentials-file.js';
import { removeUnfinishedFiles } from './replace-file.js';
import { StoreError, withStoreErrors } from './store-error.js';
import { withLocks, writeLock } from './with-locks.js';

/**
 * Makes a config dir safe to start a CLI in. The CLI would write over a damaged credentials file, so
 * that is moved aside, and its new path is returned for the log.
 */
export function prepareConfigDir(configDir: string): Promise<string | undefined> {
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
        return undefined;
      } catch (error) {
        if (error instanceof StoreError && error.code === 'damaged') return moveAside(configDir);
        throw error;
      }
    });
  });
}

// Kubernetes opens a volume's files to their group each time it mounts it.
function restoreMode(path: string, mode: number): void {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (stats && (stats.mode & 0o777) !== mode) chmodSync(path, mode);
}

function moveAside(configDir: string): string {
  const path = credentialsPath(configDir);
  const aside = damagedPath(configDir, readFileSync(path));
  renameSync(path, aside);
  return aside;
}
