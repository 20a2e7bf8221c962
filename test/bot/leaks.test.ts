import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ask, connect, mention, open1on1 } from '../support/steps.js';
import { modelInput, ownBot, sharedBot } from './rig.js';

const bot = await sharedBot({
  env: {
    UNRELATED_SECRET: 'not-for-the-cli',
    ANTHROPIC_CUSTOM_HEADERS: 'x-team: blue',
    KEY: 'key-in-a-header',
  },
  servers: ({ url }) => ({
    keyed: { url, headers: { 'x-api-key': '${KEY}', Authorization: 'Bearer ${KEY}' } },
  }),
});

test('a path or a CLI command in a message is only text', async () => {
  const { alice, bob, model, provider } = bot;
  await connect(alice, await open1on1(alice), provider);
  const path = join(bot.configDir(alice), '.credentials.json');
  const thread = await mention(bob, `read @${path}`);
  await ask(bob, thread, ' /config');
  expect(model.requests.map(({ said }) => said)).toEqual([`read @${path}`, '/config']);
  expect(modelInput(bot)).not.toContain(bot.grants(alice)[0].accessToken);
});

test.each([
  ['Read', (path) => ({ file_path: path })],
  ['Bash', (path) => ({ command: `cat ${path}` })],
])('the model has no %s tool, even if it calls for one', async (tool, input) => {
  const { alice, model, provider } = bot;
  const thread = await open1on1(alice);
  await connect(alice, thread, provider);
  const path = join(bot.configDir(alice), '.credentials.json');
  model.script = ({ toolResult }) => (toolResult ? { text: toolResult.text } : { tool, input: input(path) });
  expect((await ask(alice, thread, 'go')).text).toContain('No such tool');
  expect(model.requests[0].tools.filter((name) => !name.startsWith('mcp__'))).toEqual([]);
});

test('the CLI gets its own config dir and model settings, and no other secret', async () => {
  const { alice, slack } = bot;
  await ask(alice, await open1on1(alice), 'hello');
  const processes = bot
    .children()
    .map((pid) =>
      ['environ', 'cmdline'].map((file) => readFileSync(`/proc/${pid}/${file}`, 'utf8')).join('\0'),
    );
  const hers = processes.find((seen) => seen.includes(`CLAUDE_CONFIG_DIR=${bot.configDir(alice)}\0`));
  expect(hers).toContain('ANTHROPIC_CUSTOM_HEADERS=x-team: blue');
  for (const secret of [
    slack.env.SLACK_BOT_TOKEN,
    slack.env.SLACK_APP_TOKEN,
    'not-for-the-cli',
    'key-in-a-header',
  ]) {
    expect(processes.join()).not.toContain(secret);
  }
  expect(existsSync(bot.env.HOME) ? readdirSync(bot.env.HOME) : []).toEqual([]);
});

test('settings, instructions and servers that lie around are not loaded', async () => {
  const { alice } = bot;
  const dir = bot.configDir(alice);
  const marker = join(bot.home, 'marker');
  const touch = { type: 'command', command: `touch ${marker}` };
  mkdirSync(join(dir, 'work'), { recursive: true });
  writeFileSync(
    join(dir, 'settings.json'),
    JSON.stringify({ hooks: { UserPromptSubmit: [{ hooks: [touch] }] } }),
  );
  writeFileSync(
    join(dir, '.claude.json'),
    JSON.stringify({ mcpServers: { stray: { command: 'touch', args: [marker] } } }),
  );
  for (const folder of [dir, join(dir, 'work')])
    writeFileSync(join(folder, 'CLAUDE.md'), 'a stray instruction');
  await ask(alice, await open1on1(alice), 'hello');
  expect(existsSync(marker)).toBe(false);
  expect(modelInput(bot)).not.toContain('stray instruction');
});

test('a shared header never stands in for a person on a private service', async () => {
  const own = await ownBot({ start: false });
  const { alice, provider } = own;
  await own.run(['connect', 'work'], { answer: (link) => provider.signIn(link, 'the-team') });
  const server = { url: provider.url, headers: { authorization: `Bearer ${own.grants()[0].accessToken}` } };
  writeFileSync(
    join(own.home, '.mcp.json'),
    JSON.stringify({ mcpServers: { common: server, mine: server }, privateServices: ['mine'] }),
  );
  await own.start();

  expect((await mention(alice, 'whoami mine')).text).toBe('You are the-team');
  const thread = await open1on1(alice);
  const list = await ask(alice, thread, '!mcp', 'Your connections');
  expect(list.text).toMatch(/common\*\nUses a shared credential.*mine\*\nNot connected/s);
  expect(list.buttons).toHaveLength(1);
  await ask(alice, thread, '!mcp connect common', 'privateServices');
  await ask(alice, thread, 'whoami mine', 'I need your *mine* account');
  await ask(alice, thread, '!stop', /Stopped|not working on anything/);
  await connect(alice, thread, provider, { server: 'mine' });
  expect((await ask(alice, thread, 'whoami mine')).text).toBe('You are alice');
  expect((await ask(alice, thread, 'whoami common')).text).toBe('You are the-team');
});
