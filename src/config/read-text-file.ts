import { readFileSync, statSync } from 'node:fs';
import { ConfigError } from './config-error.js';

const MAX_BYTES = 1024 * 1024;

/** A configuration file's text without its byte order mark, or undefined when there is no such file. */
export function readTextFile(path: string): string | undefined {
  try {
    const stats = statSync(path);
    if (stats.isDirectory()) {
      throw new ConfigError(
        `${path} is a folder. Replace it with the file; Docker makes a folder when told to mount a missing file.`,
      );
    }
    if (stats.size > MAX_BYTES) {
      throw new ConfigError(`${path} is larger than the limit of 1 MB. Check that it is the right file.`);
    }
    return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(path));
  } catch (error) {
    if (error instanceof ConfigError) throw error;
    const { code } = error as NodeJS.ErrnoException;
    if (code === 'ENOENT') return undefined;
    throw new ConfigError(
      code === 'ERR_ENCODING_INVALID_ENCODED_DATA'
        ? `${path} is not UTF-8 text. Save it again with the encoding UTF-8.`
        : `Cannot read ${path} (${code}). Check its owner and permissions.`,
    );
  }
}
