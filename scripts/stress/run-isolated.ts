import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Search } from './find-leaks.js';
import { killAllIn } from './processes.js';
import type { Scenario } from './scenarios.js';

export interface Result {
  verdict: 'PASS' | 'FAIL' | 'SKIP';
  summary: string;
  search?: Search;
  seconds?: number;
}

export interface Plan {
  seed: number;
  short: boolean;
}

const RUNNER = fileURLToPath(new URL('run-scenario.ts', import.meta.url));
// Mounts made in there are seen by nobody else, and go with the last process.
const OWN_MOUNTS = ['--user', '--map-root-user', '--mount'];
const LIMIT_MS = 10 * 60_000;

/** Runs a scenario in a process and a scratch folder of its own, and leaves nothing of either. */
export async function runIsolated(
  { name, mounts }: Scenario,
  plan: Plan,
  signal: AbortSignal,
): Promise<Result> {
  const started = performance.now();
  const scratch = realpathSync(mkdtempSync(join(tmpdir(), 'slaude-stress-')));
  try {
    if (
      mounts &&
      spawnSync('unshare', [...OWN_MOUNTS, 'mount', '-t', 'tmpfs', 'tmpfs', scratch]).status !== 0
    )
      return { verdict: 'SKIP', summary: 'not run: this machine does not let `unshare` mount a tmpfs' };

    const node = [
      process.execPath,
      '--import',
      import.meta.resolve('tsx'),
      RUNNER,
      name,
      JSON.stringify(plan),
    ];
    const [command, ...args] = mounts ? ['unshare', ...OWN_MOUNTS, ...node] : node;
    const child = spawn(command, args, { cwd: scratch, stdio: ['ignore', 'inherit', 'inherit', 'ipc'] });
    let result: Result = { verdict: 'FAIL', summary: 'it crashed, ran out of time or was interrupted' };
    const stop = (): boolean => child.kill('SIGKILL');
    const limit = setTimeout(stop, LIMIT_MS);
    signal.addEventListener('abort', stop);
    child.once('message', (message: Result) => {
      result = message;
      stop();
    });
    await once(child, 'exit');
    clearTimeout(limit);
    signal.removeEventListener('abort', stop);
    return { ...result, seconds: (performance.now() - started) / 1000 };
  } finally {
    await killAllIn(scratch);
    rmSync(scratch, { recursive: true, force: true, maxRetries: 5 });
  }
}
