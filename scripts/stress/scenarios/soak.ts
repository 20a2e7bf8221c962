import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import type { Member } from '../member.js';
import type { Rig } from '../rig.js';
import { eventually, inParallel } from '../waiting.js';

interface Usage {
  heapMb: number;
  residentMb: number;
  handles: number;
}

const WIDTH = 8;
// Without a collection first, the heap's size says more about the collector than about the bot.
// Replies are freed by finalizers, which run only between collections.
const COLLECT_ON_SIGNAL = `--expose-gc --import=data:text/javascript,${encodeURIComponent(
  'process.on("SIGUSR2", async () => { for (let i = 0; i < 5; i++) { gc(); await new Promise(setImmediate); } console.log("collected"); })',
)}`;

/** Flow after flow, with every kind of ending, and the bot's memory and handles early and at the end. */
export async function run(rig: Rig): Promise<string> {
  await rig.start({ loopback: true, env: { NODE_OPTIONS: COLLECT_ON_SIGNAL } });
  const { bot, random } = rig;
  // At two messages a flow, nobody reaches the limit of 120 a minute.
  const members = rig.members(rig.size(200, 20));
  const [warmUp, rounds] = rig.size([10, 50], [10, 20]);
  const endings = { connected: 0, cancelled: 0, denied: 0 };

  async function flow(member: Member, ending: keyof typeof endings): Promise<void> {
    if (ending === 'connected') await member.connect();
    else if (ending === 'cancelled')
      await member.signIn().then(() => member.command('!mcp cancel', 'cancelled'));
    else {
      const denial = (await member.signIn()).replace(/code=[^&]+/, 'error=access_denied');
      assert.doesNotMatch(await member.paste(denial), /Connected to/);
    }
    endings[ending] += 1;
  }

  async function measure(): Promise<Usage> {
    const from = bot.logs.length;
    bot.process.kill('SIGUSR2');
    await eventually('garbage is collected', () => bot.logs.includes('collected', from));
    return {
      heapMb: (await rig.metric('nodejs_heap_size_used_bytes')) / 1e6,
      residentMb: (await rig.metric('process_resident_memory_bytes')) / 1e6,
      handles: readdirSync(`/proc/${bot.process.pid}/fd`).length,
    };
  }

  let early: Usage;
  for (let round = 1; round <= rounds; round += 1) {
    await inParallel(members, WIDTH, (member) =>
      flow(member, random.below(5) > 0 ? 'connected' : random.pick(['cancelled', 'denied'] as const)),
    );
    if (round === warmUp) early = await measure();
  }
  const late = await measure();

  const change = (field: keyof Usage): string => `${early[field].toFixed(0)} to ${late[field].toFixed(0)}`;
  const summary =
    `${members.length * rounds} flows (${endings.connected} connected, ${endings.cancelled} cancelled, ` +
    `${endings.denied} denied); from flow ${members.length * warmUp} on, heap ${change('heapMb')} MB, ` +
    `resident ${change('residentMb')} MB, handles ${change('handles')}`;
  assert.deepEqual(bot.sql('SELECT id FROM flows'), []);
  // Over the full run, a kilobyte kept for each flow is past this.
  assert.ok(late.heapMb < early.heapMb + 6, `the heap grew: ${summary}`);
  assert.ok(late.residentMb < early.residentMb * 1.5, `memory grew: ${summary}`);
  // Connections to Slack and the provider are kept for reuse, a few for each flow under way.
  assert.ok(late.handles <= early.handles + 4 * WIDTH, `handles grew: ${summary}`);
  return summary;
}
