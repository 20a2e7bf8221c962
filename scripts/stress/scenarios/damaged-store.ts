import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import type { Random } from '../random.js';
import type { Rig } from '../rig.js';

const DAMAGE: ((good: Buffer, random: Random) => Buffer)[] = [
  (good, random) => good.subarray(0, 1 + random.below(good.length - 1)),
  (good) => Buffer.concat([good, good]),
  (good) => Buffer.alloc(good.length),
  (good) => Buffer.from(`{"mcpOAuth":[${good}]}`),
  () => Buffer.alloc(0),
];

/** A store is damaged under a live CLI and a pending sign-in, and later put right. */
export async function run(rig: Rig): Promise<string> {
  await rig.start({ servers: { work: {}, side: {} } });
  const kinds = rig.size(DAMAGE, [rig.random.pick(DAMAGE)]);
  const [bystander, ...victims] = await rig.connected(kinds.length + 1);
  const hers = await bystander.prove();

  for (const [index, victim] of victims.entries()) {
    const thread = await victim.prove();
    const callback = await victim.signIn('side');
    const good = readFileSync(victim.storeFile);
    const damaged = kinds[index](good, rig.random);
    writeFileSync(victim.storeFile, damaged);

    // First the live CLI, which meets the damage before the bot has read the file.
    await victim.answer(victim.say('whoami work', thread));
    assert.match(await victim.paste(callback), /is damaged/);
    for (const command of ['!mcp', '!mcp disconnect work']) await victim.command(command, 'is damaged');
    await victim.answer(victim.say('hello'), 'scripted model');
    assert.deepEqual(readFileSync(victim.storeFile), damaged, 'the damaged file was written over');
    await bystander.prove('work', hers);

    writeFileSync(victim.storeFile, good);
    assert.match(await victim.paste(callback), /Connected to side/);
    await victim.prove('side', thread);
    await victim.prove('work', thread);
  }
  return `${kinds.length} of ${DAMAGE.length} kinds of damage: each explained and left as it was; the same paste and thread work once it is repaired`;
}
