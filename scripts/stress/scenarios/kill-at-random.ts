import assert from 'node:assert/strict';
import { once } from 'node:events';
import { watch } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { SeenMessage } from '../../../src/demo/slack/seen.js';
import { type Member, OUTCOME } from '../member.js';
import type { Rig } from '../rig.js';
import { eventually, inParallel } from '../waiting.js';

/** kill -9 amid a burst of pastes, to land between the steps that can be held, such as inside a write. */
export async function run(rig: Rig): Promise<string> {
  await rig.start({ servers: { work: {}, side: {} } });
  const { bot, random } = rig;
  const kills = rig.size(12, 2);
  const counts = { stored: 0, repasted: 0, locks: 0 };
  const mustRetry: Member[] = [];

  for (let kill = 0; kill < kills; kill += 1) {
    const members = await rig.connected(12);
    const callbacks = await Promise.all(members.map((member) => member.signIn('side')));
    // Its first change is the taking of a lock, just ahead of the write.
    const watcher = watch(random.pick(members).configDir);
    const reached = once(watcher, 'change');
    const killed = reached.then(() => sleep(random.below(10))).then(() => bot.stop('SIGKILL'));
    const pastes: SeenMessage[] = [];
    await inParallel([...members.keys()], 4, (index) => {
      pastes[index] = members[index].say(callbacks[index]);
      return Promise.race([killed, members[index].reply(pastes[index], OUTCOME)]);
    });
    await killed;
    watcher.close();
    counts.locks += rig.abandonedLocks(members);
    await bot.start();

    await Promise.all(
      members.map(async (member, index) => {
        assert.equal(member.accountAt(), member.name, 'an earlier grant was lost');
        if (member.accountAt('side') === member.name) return void counts.stored++;
        // A paste that the bot had acknowledged and not yet noted leaves its card as it was, still good.
        await member.reply(member.say(callbacks[index]), OUTCOME);
        await eventually(
          'the flow has ended',
          () => !bot.sql('SELECT 1 FROM flows WHERE identity = ?', member.person.id).length,
        );
        if (member.accountAt('side') === member.name) return void counts.repasted++;
        await member.reply(pastes[index], 'restarted');
        mustRetry.push(member);
      }),
    );
  }
  await Promise.all(mustRetry.map((member) => member.connect('side')));
  return (
    `${kills} kills amid ${kills * 12} pastes: ${counts.stored} stored, ${counts.repasted} finished after the restart, ` +
    `${mustRetry.length} told to retry and did; ${counts.locks} abandoned locks, earlier grants intact`
  );
}
