import { credentialsPath, readCredentials } from './credentials-file.js';
import type { Entry } from './entry.js';
import { StoreError, withStoreErrors } from './store-error.js';

/** Every entry by its key, the CLI's tokenless stubs included. It takes no lock: writers replace the file whole. */
export function readEntries(configDir: string): Promise<Record<string, Entry>> {
  return withStoreErrors(credentialsPath(configDir), async () => (await readCredentials(configDir)).mcpOAuth);
}

/** Undefined if the file is damaged. */
export function readIntactEntries(configDir: string): Promise<Record<string, Entry> | undefined> {
  return readEntries(configDir).catch((error) => {
    if (error instanceof StoreError && error.code === 'damaged') return undefined;
    throw error;
  });
}
