import assert from 'node:assert/strict';
import { readFileSync, readlinkSync } from 'node:fs';
import { open1on1 } from '../../test/support/steps.js';
import { askWhoami, connectedPerson } from './journey.js';
import type { Row } from './row.js';
import type { Stage } from './stage.js';

const THREADS = 200;
const THREADS_EACH = 10;
const PEOPLE_AT_ONCE = 4;
const ALL_MB = 8000;
const BOT_MB = 300;

export async function benchMemory(stage: Stage): Promise<Row[]> {
  const provider = await stage.provider();
  const bot = await stage.bot({ work: provider.url }, { SLAUDE_MAX_PROCESSES: String(THREADS) });
  async function useThreads(): Promise<void> {
    const { person, thread } = await connectedPerson(bot, provider);
    await askWhoami(person, thread);
    for (let count = 1; count < THREADS_EACH; count++) await askWhoami(person, await open1on1(person));
  }
  for (let live = 0; live < THREADS; live += PEOPLE_AT_ONCE * THREADS_EACH)
    await Promise.all(Array.from({ length: PEOPLE_AT_ONCE }, useThreads));

  const { pid } = bot.process;
  const children = readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').trim().split(' ');
  // The others are their watchdogs, whose memory counts too.
  const isCli = (child: string): boolean => readlinkSync(`/proc/${child}/exe`).endsWith('/claude');
  assert.equal(children.filter(isCli).length, THREADS);
  const own = proportionalMb(pid);
  const clis = children.reduce((total, child) => total + proportionalMb(child), 0);
  return [
    {
      measure: `${THREADS} live threads: memory in all`,
      ours: `${((own + clis) / 1000).toFixed(2)} GB (${Math.round(clis / THREADS)} MB a thread)`,
      baseline: '',
      target: `under ${ALL_MB / 1000} GB`,
      met: own + clis < ALL_MB,
    },
    {
      measure: `${THREADS} live threads: the bot itself`,
      ours: `${Math.round(own)} MB`,
      baseline: '',
      target: `under ${BOT_MB} MB`,
      met: own < BOT_MB,
    },
  ];
}

/** Proportional set size: a page that several processes share counts once in their sum. */
function proportionalMb(pid: string): number {
  const kibibytes = /^Pss: +(\d+) kB$/m.exec(readFileSync(`/proc/${pid}/smaps_rollup`, 'utf8'))[1];
  return (Number(kibibytes) * 1024) / 1e6;
}
