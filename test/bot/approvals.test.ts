import { expect, test } from 'vitest';
import { ask, connect, mention, open1on1, press } from '../support/steps.js';
import { ownBot, sharedBot } from './rig.js';

const bot = await sharedBot();
const PROMPT = 'May I run';

async function connected({ alice, provider }) {
  const thread = await open1on1(alice);
  await connect(alice, thread, provider);
  provider.notes.length = 0;
  return thread;
}

const isAnswer = (seen) => !seen.ephemeral && !seen.streaming;

test('a tool that is not read-only waits for the initiator, who sees its arguments as text', async () => {
  const { alice, bob, model, provider, slack } = bot;
  const thread = await connected(bot);
  const text = '<!channel> *loud* ``` @here';
  model.script = ({ toolResult }) =>
    toolResult ? { text: 'done' } : { tool: 'mcp__work__save_note', input: { text } };
  const prompt = await ask(alice, thread, 'save it', PROMPT);
  expect(prompt).toMatchObject({ ephemeral: true, pings: [] });
  expect(prompt.text).toMatch(/save_note\* on \*work\* as you.*<!channel> \*loud\*/s);

  await press(bob, prompt, 'Allow', 'for someone else');
  expect(provider.notes).toEqual([]);
  await press(alice, prompt, 'Allow', 'done');
  expect(provider.notes).toHaveLength(1);
  await press(alice, prompt, 'Deny', 'You allowed');
  await ask(alice, thread, 'again', PROMPT);
  alice.reload(thread);
  model.script = () => ({ text: 'done' });
  await press(alice, await ask(alice, thread, 'are you there?', PROMPT), 'Deny', 'done');
  expect(model.requests.findLast(({ toolResult }) => toolResult).toolResult).toMatchObject({
    isError: true,
    text: expect.stringContaining('denied'),
  });
  expect(provider.notes).toHaveLength(1);
  expect(slack.pings.filter((ping) => JSON.stringify(ping).includes('!'))).toEqual([]);
});

test('"Allow for this thread" holds there alone, until the lock changes', async () => {
  const { alice, provider } = bot;
  const thread = await connected(bot);
  await press(alice, await ask(alice, thread, 'note one', PROMPT), 'Allow for this thread', isAnswer);
  await ask(alice, thread, 'note two');
  expect(provider.notes).toHaveLength(2);
  await ask(alice, await open1on1(alice), 'note elsewhere', PROMPT);

  await ask(alice, thread, '!1on1 off', 'released');
  await ask(alice, thread, '!1on1', 'now a 1on1');
  const prompt = await ask(alice, thread, 'note three', PROMPT);
  await ask(alice, thread, '!1on1 off', 'released');
  await press(alice, prompt, 'Allow', 'I was stopped');
  expect(provider.notes).toHaveLength(2);
});

test('in an open thread, whoever asked approves, and only for themselves', async () => {
  const { alice, bob, provider } = bot;
  await bot.run(['connect', 'work'], { answer: (link) => provider.signIn(link, 'the-team') });
  const prompt = await mention(alice, 'note hers', 'shared access');
  await press(alice, prompt, 'Allow for this thread', isAnswer);
  await press(bob, await ask(bob, prompt, 'note his', PROMPT), 'Deny', 'denied this call');
});

test('a question ends with the CLI that asked it', async () => {
  const { alice, provider } = bot;
  const thread = await connected(bot);
  const prompt = await ask(alice, thread, 'note one', PROMPT);
  for (const pid of bot.children()) process.kill(pid, 'SIGKILL');
  await alice.waitFor('stopped unexpectedly', thread);
  await ask(alice, thread, 'hello', 'scripted model');
  await press(alice, prompt, 'Allow for this thread', 'I was stopped');
  await press(alice, await ask(alice, thread, 'note two', PROMPT), 'Deny', isAnswer);
  expect(provider.notes).toEqual([]);
});

test('arguments too long to show are not approved unseen', async () => {
  const { alice, model } = bot;
  const thread = await connected(bot);
  model.script = ({ said, toolResult }) =>
    toolResult
      ? { text: toolResult.text }
      : { tool: 'mcp__work__save_note', input: { text: `${'x<'.repeat(Number(said))}END` } };
  await press(alice, await ask(alice, thread, '5000', /May I run.*END/s), 'Deny', isAnswer);
  await ask(alice, thread, '50000', 'too long to show');
});

test('the operator’s lists win, and silence or a restart is a denial', async () => {
  const own = await ownBot({
    config: { approvals: { alwaysAsk: ['work/who*'], neverAsk: ['work/*'] } },
    env: { SLAUDE_APPROVAL_MINUTES: '0.005' },
  });
  const { alice, provider } = own;
  const thread = await connected(own);
  await ask(alice, thread, 'note unasked');
  expect(provider.notes).toHaveLength(1);
  const prompt = await ask(alice, thread, 'whoami', PROMPT);
  expect(prompt.buttons.map(({ label }) => label)).toEqual(['Allow', 'Deny']);
  await alice.waitFor('Nobody approved this call in time', thread);

  own.env.SLAUDE_APPROVAL_MINUTES = '';
  await own.stop();
  await own.start();
  const unanswered = await ask(alice, thread, 'whoami', '10 minutes');
  await own.stop('SIGKILL');
  await own.start();
  await alice.waitFor('I was restarted', thread);
  await press(alice, unanswered, 'Allow', 'no longer waiting');
  expect(provider.requests.filter(({ params }) => params.params?.name === 'whoami')).toEqual([]);
});
