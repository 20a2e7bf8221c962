import { randomUUID } from 'node:crypto';
import { readdirSync, rmSync } from 'node:fs';
import { open, rename, rm, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';

const UNFINISHED = '.slaude-tmp';

/**
 * Puts `data` at `path` whole or not at all, with mode 0600. `beforeRename` can call it off by throwing.
 * Not write-file-atomic: that ignores a short write, so a filling disk would leave half a file in place.
 */
export async function replaceFile(
  path: string,
  data: string | Buffer,
  beforeRename?: () => void,
): Promise<void> {
  const temporary = `${path}.${randomUUID()}${UNFINISHED}`;
  try {
    const file = await open(temporary, 'wx', 0o600);
    try {
      await file.writeFile(data);
      // `sudo slaude connect` must leave a file that the bot can read.
      if (process.getuid?.() === 0) await file.chown((await stat(dirname(path))).uid, -1).catch(() => {});
      await file.sync();
    } finally {
      await file.close();
    }
    beforeRename?.();
    await rename(temporary, path);
  } catch (error) {
    await rm(temporary, { force: true });
    throw error;
  }
  // The file is in place by now, and some file systems cannot sync a directory.
  await syncDirectory(dirname(path)).catch(() => {});
}

/** Removes what a killed writer left, which holds tokens. The caller holds the write lock. */
export function removeUnfinishedFiles(dir: string): void {
  for (const name of readdirSync(dir)) {
    if (name.endsWith(UNFINISHED)) rmSync(join(dir, name), { force: true });
  }
}

async function syncDirectory(dir: string): Promise<void> {
  const handle = await open(dir, 'r');
  await handle.sync().finally(() => handle.close());
}
