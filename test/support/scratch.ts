import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll } from 'vitest';

const made = [];

afterAll(() => {
  for (const dir of made) rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
});

/** An empty folder, removed when the test file ends. */
export function scratchDir() {
  const dir = mkdtempSync(join(tmpdir(), 'slaude-test-'));
  made.push(dir);
  return dir;
}
