import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import type { Endpoint, Fault } from '../../../test/support/provider/quirks.js';
import { OUTCOME } from '../member.js';
import type { Rig } from '../rig.js';

const FAULTS: Fault[] = ['hang', 'drip', 'huge', 'reset', 500];
const ENDPOINTS: Endpoint[] = ['resource-metadata', 'metadata', 'register', 'token', 'mcp', 'revoke'];
const EXPLAINED = /could not be reached|revoking it at the provider failed/;

/** Each fault at each endpoint, all at once, each at a server and for a person of its own. */
export async function run(rig: Rig): Promise<string> {
  const cases = ENDPOINTS.flatMap((endpoint) =>
    rig
      .size(FAULTS, endpoint === 'token' ? FAULTS : [rig.random.pick(FAULTS)])
      .map((fault) => ({ endpoint, fault, server: `${endpoint}-${fault}` })),
  );
  await rig.start({ servers: { work: {}, ...Object.fromEntries(cases.map(({ server }) => [server, {}])) } });
  const before = peakBytes(rig.bot.process.pid);
  let slowest = 0;

  async function suffer({ endpoint, fault, server }: (typeof cases)[number]): Promise<void> {
    const member = rig.member();
    const { quirks } = rig.providers[server];
    await member.connect(server);
    const callback = await member.signIn(server, 'someone-else');
    const isPasted = endpoint === 'token' || endpoint === 'mcp';
    // After a cancelled sign-in the bot registers afresh.
    if (!isPasted) await member.command('!mcp cancel', 'cancelled');

    quirks.faults = { [endpoint]: fault };
    const started = performance.now();
    const words = isPasted ? callback : `!mcp ${endpoint === 'revoke' ? 'disconnect' : 'connect'} ${server}`;
    const { text } = await member.command(
      words,
      (seen) => OUTCOME.test(seen.text) || /Disconnected|Press/.test(seen.text),
    );
    slowest = Math.max(slowest, performance.now() - started);
    assert.match(text, EXPLAINED, `${server}: ${text}`);
    assert.doesNotMatch(text, /RAW REPLY/);
    assert.equal(member.accountAt(server), endpoint === 'revoke' ? undefined : member.name);

    quirks.faults = undefined;
    await member.connect(server);
  }

  const bystander = rig.member();
  await Promise.all([...cases.map(suffer), bystander.connect().then(() => bystander.prove())]);
  const grownMb = (peakBytes(rig.bot.process.pid) - before) / 1e6;
  assert.ok(grownMb < 100, `the bot grew by ${grownMb} MB, as if it read whole replies`);
  return (
    `${cases.length} pairs of endpoint and fault (hang, drip, 100 MB, reset, 500) explained within ` +
    `${(slowest / 1000).toFixed(0)} s, earlier grants kept, all recovered; memory up ${grownMb.toFixed(0)} MB`
  );
}

function peakBytes(pid: number): number {
  return 1024 * Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]);
}
