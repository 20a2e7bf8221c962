import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

export interface Running {
  pid: number;
  parent: number;
  name: string;
}

/** The processes that work in `dir` or under it. That finds orphans too, which have no parent to ask. */
export function processesIn(dir: string): Running[] {
  return readdirSync('/proc')
    .filter((entry) => /^\d+$/.test(entry))
    .flatMap((pid) => {
      try {
        if (!`${readlinkSync(`/proc/${pid}/cwd`)}/`.startsWith(`${dir}/`)) return [];
        const [, name, parent] = /\((.*)\) \S (\d+)/.exec(readFileSync(`/proc/${pid}/stat`, 'utf8'));
        return { pid: Number(pid), parent: Number(parent), name };
      } catch {
        // It has just ended, or is somebody else's.
        return [];
      }
    });
}

export function clisIn(dir: string): Running[] {
  const named = processesIn(dir).filter(({ name }) => name === 'claude');
  // A CLI's child bears its name for a moment.
  return named.filter(({ parent }) => !named.some(({ pid }) => pid === parent));
}

export function killNow({ pid }: Running): void {
  try {
    process.kill(pid, 'SIGKILL');
  } catch (error) {
    if (error.code !== 'ESRCH') throw error;
  }
}

export async function killAllIn(dir: string): Promise<void> {
  for (let left = processesIn(dir); left.length > 0; left = processesIn(dir)) {
    left.forEach(killNow);
    await sleep(20);
  }
}
