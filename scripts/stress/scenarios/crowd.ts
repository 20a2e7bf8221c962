import assert from 'node:assert/strict';
import { openCallback } from '../../../test/support/steps.js';
import type { Member } from '../member.js';
import type { Rig } from '../rig.js';

const confirm = async (callback: string): Promise<unknown> => (await openCallback(callback)).confirm();

const WAYS: ((member: Member, callback: string) => unknown)[] = [
  (member, callback) => member.say(callback),
  (member, callback) => [member.say(callback), member.say(callback)],
  (_member, callback) => confirm(callback),
  // The port closes with the last flow, so whichever comes second may find nobody there.
  (_member, callback) => Promise.allSettled([confirm(callback), confirm(callback)]),
  (member, callback) => Promise.allSettled([confirm(callback), member.say(callback)]),
];

/** Everyone connects at once, and many hand their code in twice. */
export async function run(rig: Rig): Promise<string> {
  await rig.start({ loopback: true, servers: { work: { delayMs: 50 } } });
  const { work } = rig.providers;
  const members = rig.members(rig.size(200, 40));
  const callbacks = await Promise.all(members.map((member) => member.signIn()));
  await Promise.all(
    members.map(async (member, index) => {
      const [after] = member.person.sees({ channel: member.person.dm }).slice(-1);
      await rig.random.pick(WAYS)(member, callbacks[index]);
      await member.told('Connected to work', after);
    }),
  );

  for (const member of members) {
    assert.equal(rig.bot.grants(member.person).length, 1);
    assert.equal(member.accountAt(), member.name);
  }
  assert.deepEqual(rig.bot.grants(undefined), [], 'the shared store should be empty');
  assert.equal(work.requestsTo('token').length, members.length, 'each code should be redeemed once');
  const sample = members.slice(0, rig.size(10, 2));
  await Promise.all(sample.map((member) => member.prove()));
  return (
    `${members.length} people at once, each token in its own store, ${members.length} exchanges, ` +
    `${work.requestsTo('register').length} registration, ${sample.length} tried through the CLI`
  );
}
