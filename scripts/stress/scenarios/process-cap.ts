import assert from 'node:assert/strict';
import { demoScript } from '../../../src/demo/demo-script.js';
import { clisIn } from '../processes.js';
import type { Rig } from '../rig.js';
import { eventually, inParallel } from '../waiting.js';

/** More people ask at once than there may be processes. */
export async function run(rig: Rig): Promise<string> {
  let release: () => void;
  const released = new Promise<void>((resolve) => {
    release = resolve;
  });
  await rig.start({
    env: rig.size({}, { SLAUDE_MAX_PROCESSES: '3' }),
    script: (request) => released.then(() => demoScript(request)),
  });
  const cap = rig.size(50, 3);
  const members = await rig.connected(cap + rig.size(20, 3));
  const [seated, queued] = [members.slice(0, cap), members.slice(cap)];
  let most = 0;
  const counter = setInterval(() => {
    most = Math.max(most, clisIn(rig.bot.home).length);
  }, 50);

  const { requests } = rig.bot.model;
  const answers: Promise<unknown>[] = [];
  await inParallel(seated, 5, async (member) => {
    const question = member.say('whoami');
    answers.push(released.then(() => member.answer(question, `You are ${member.name}`)));
    const asked = answers.length;
    await eventually('a question reaches the model', () => requests.length >= asked);
  });
  for (const member of queued) {
    const question = member.say('whoami');
    await member.answer(question, 'in line');
    answers.push(member.answer(question, `You are ${member.name}`));
  }
  await eventually('the processes are counted', () => most >= cap);
  release();
  await Promise.all(answers);
  clearInterval(counter);
  assert.equal(most, cap);
  return `${members.length} people, at most ${most} CLIs; ${queued.length} told to wait, all answered as themselves`;
}
