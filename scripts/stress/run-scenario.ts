import assert from 'node:assert/strict';
import { findLeaks } from './find-leaks.js';
import { killAllIn, processesIn } from './processes.js';
import { Rig } from './rig.js';
import type { Result } from './run-isolated.js';
import { eventually } from './waiting.js';

const [name, plan] = process.argv.slice(2);
// The bot's home is made there, which is how its processes are told from all others.
process.env.TMPDIR = process.cwd();
// The runner cleans up, unless it was killed itself.
process.once('disconnect', async () => {
  const scratch = process.cwd();
  process.chdir('/');
  await killAllIn(scratch);
  process.exit(1);
});
if (!process.connected) process.exit(1);
const rig = new Rig(JSON.parse(plan));

/** What holds at the end of every scenario. */
async function checkAftermath(): Promise<void> {
  const { bot, providers } = rig;
  assert.deepEqual(bot.slack.violations, [], 'Slack would have rejected these');
  for (const [server, { replays }] of Object.entries(providers))
    assert.deepEqual(replays, [], `${server} was sent a code or refresh token twice`);
  assert.equal(await bot.stop(), 0, 'the bot should have lived to stop cleanly');
  await eventually('no process is left', () => assert.deepEqual(processesIn(bot.home), []));
}

function explain(error: Error): string {
  const place = error.stack?.match(/scenarios\/[\w-]+\.ts:\d+/)?.[0] ?? '';
  const logged = rig.bot?.logs.filter((line) => !/"level":"(debug|info)"/.test(line)).slice(-5) ?? [];
  return [`${place} ${error.message.slice(0, 2000)}`, ...logged].join('\n');
}

let result: Result;
try {
  const { run } = await import(`./scenarios/${name}.js`);
  // A wait that was begun for later can fail first.
  const summary = await new Promise<string>((resolve, reject) => {
    process.on('unhandledRejection', reject);
    run(rig).then(resolve, reject);
  });
  await checkAftermath();
  result = { verdict: 'PASS', summary };
} catch (error) {
  result = { verdict: 'FAIL', summary: explain(error) };
}
process.send({ ...result, search: rig.bot && findLeaks(name, rig) });
