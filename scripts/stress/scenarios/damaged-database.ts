import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Rig } from '../rig.js';
import { eventually } from '../waiting.js';

const PAGE = 4096;

/** The database is overwritten under the running bot and put back, then found damaged at boot. */
export async function run(rig: Rig): Promise<string> {
  await rig.start();
  const { bot } = rig;
  const [member] = await rig.connected(1);
  const newcomer = rig.member();
  const thread = await member.prove();
  const callback = await newcomer.signIn();

  const file = join(bot.home, 'slaude.db');
  // This moves every page into the file, and makes the bot read them from there again.
  await eventually('the log is emptied', () => bot.sql('PRAGMA wal_checkpoint(TRUNCATE)')[0].busy === 0);
  const good = readFileSync(file);
  const damaged = Buffer.from(good).fill(128 + rig.random.below(128), PAGE);
  writeFileSync(file, damaged, { flag: 'r+' });
  bot.sql(`PRAGMA user_version = ${bot.sql('PRAGMA user_version')[0].user_version}`);

  const attempts = [member.say('whoami', thread), member.say('!mcp')];
  await Promise.all([
    ...attempts.map((attempt) => member.reply(attempt, 'cannot use its database')),
    newcomer.reply(newcomer.say(callback), 'cannot use its database'),
  ]);
  assert.equal((await rig.health('/readyz')).status, 503, '/readyz should report the damage');

  writeFileSync(file, good, { flag: 'r+' });
  await eventually('the bot is ready', async () => (await rig.health('/readyz')).ok);
  assert.match(await newcomer.paste(callback), /Connected to/);
  await member.prove('work', thread);

  await bot.stop();
  const noise = Buffer.alloc(good.length, 'not a database');
  writeFileSync(file, noise);
  await assert.rejects(bot.start(), /Cannot open .*slaude\.db.*restore it/);
  assert.deepEqual(readFileSync(file), noise, 'the damaged file was written over');
  writeFileSync(file, '');
  await bot.start();
  await newcomer.prove();
  return '3 requests explained, then served after a repair with no restart; refused at boot; grants outlive an empty database';
}
