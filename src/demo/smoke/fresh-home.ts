import { accessSync, constants, cpSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const VERIFY_DATA = fileURLToPath(new URL('../../../verify-data', import.meta.url));
const SEED = '.mcp.json';

/** `verify-data` with nothing but its seed. Where it is read-only, as in the image, a copy under `scratch`. */
export function freshHome(scratch: string): string {
  try {
    accessSync(VERIFY_DATA, constants.W_OK);
  } catch {
    const copy = join(scratch, 'verify-data');
    cpSync(join(VERIFY_DATA, SEED), join(copy, SEED));
    return copy;
  }
  for (const name of readdirSync(VERIFY_DATA)) {
    if (name !== SEED) rmSync(join(VERIFY_DATA, name), { recursive: true });
  }
  return VERIFY_DATA;
}
