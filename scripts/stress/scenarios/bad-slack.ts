import assert from 'node:assert/strict';
import type { SeenMessage } from '../../../src/demo/slack/seen.js';
import { linkOn } from '../../../test/support/steps.js';
import type { Member } from '../member.js';
import type { Rig } from '../rig.js';

const LIMITED = [
  'chat.postMessage',
  'chat.update',
  'chat.startStream',
  'chat.stopStream',
  'users.info',
  'conversations.replies',
];

/** People connect and ask while Slack drops the socket, repeats events and answers 429. */
export async function run(rig: Rig): Promise<string> {
  await rig.start();
  const { slack, model } = rig.bot;
  const { work } = rig.providers;
  const counts = { drops: 0, repeats: 0 };
  const sent: SeenMessage[] = [];
  const faults = [
    () => {
      counts.drops += 1;
      slack.dropSocket();
    },
    () => {
      counts.repeats += sent.length;
      sent.forEach(slack.redeliver);
    },
    () => {
      for (const method of LIMITED) slack.failNext(method, { retryAfter: 1, times: 2 });
    },
  ];

  /** Everyone speaks, and each fault strikes just before or just after. */
  function amidFaults(members: Member[], words: (index: number) => string): SeenMessage[] {
    const early = faults.filter(() => rig.random.below(2) === 0);
    for (const fault of early) fault();
    const messages = members.map((member, index) => member.say(words(index)));
    sent.push(...messages);
    for (const fault of faults) if (!early.includes(fault)) fault();
    return messages;
  }

  const rounds = rig.size(5, 1);
  const everyone: [Member, question: SeenMessage][] = [];
  for (let round = 0; round < rounds; round += 1) {
    const members = rig.members(3);
    const commands = amidFaults(members, () => '!mcp connect work');
    const callbacks = await Promise.all(
      members.map(async (member, index) =>
        work.signIn(linkOn(await member.told(linkOn, commands[index])), member.name),
      ),
    );
    const pastes = amidFaults(members, (index) => callbacks[index]);
    await Promise.all(members.map((member, index) => member.told('Connected to work', pastes[index])));
    const questions = amidFaults(members, () => 'whoami');
    await Promise.all(
      members.map((member, index) => member.answer(questions[index], `You are ${member.name}`)),
    );
    for (const [index, member] of members.entries()) everyone.push([member, questions[index]]);
  }

  // A repeat that is acted on has had its turn by the time that a later message is answered.
  sent.forEach(slack.redeliver);
  await Promise.all(
    everyone.map(([member, question]) => member.answer(member.say('hello', question), 'scripted model')),
  );
  for (const [{ person }, question] of everyone) {
    const thread = person.sees(question).map(({ text }) => text);
    assert.equal(thread.length, 4, `each message should be answered once: ${thread}`);
    const top = person.sees({ channel: person.dm }).filter(({ user }) => user !== person.id);
    assert.equal(top.length, 2, `one card and one outcome were due: ${top.map(({ text }) => text)}`);
  }
  assert.equal(model.requests.length, everyone.length * 3);
  assert.equal(work.requestsTo('token').length, everyone.length);
  const limited = slack.calls.filter(({ error }) => error === 'ratelimited').length;
  return `${everyone.length} people through ${counts.drops} dropped sockets, ${counts.repeats + sent.length} repeated events and ${limited} 429s: each message answered once`;
}
