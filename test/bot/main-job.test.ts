import { statSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { listen } from '../../src/http/listen.js';
import { PASTE_BACK, startBot } from '../support/bot.js';
import { startOidcProvider } from '../support/oidc-provider.js';
import { ask, connect, linkOn, open1on1, openCallback, press } from '../support/steps.js';
import { modelInput, ownBot } from './rig.js';

/** An MCP server that believes oidc-provider about who is calling. */
async function startWhoami({ issuer, provider }) {
  const { port, close } = await listen(async (request, response) => {
    const json = (body) =>
      response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(body));
    if (request.url.includes('oauth-protected-resource')) {
      return json({ resource: url, authorization_servers: [issuer], scopes_supported: ['mcp'] });
    }
    const token = await provider.AccessToken.find(request.headers.authorization?.slice('Bearer '.length));
    if (token?.aud !== url || token.isExpired)
      return response.writeHead(401, { 'www-authenticate': 'Bearer' }).end();
    if (request.method !== 'POST') return response.writeHead(405).end();
    const { id, method } = JSON.parse(await text(request));
    if (id === undefined) return response.writeHead(202).end();
    const result = {
      initialize: {
        protocolVersion: '2025-06-18',
        capabilities: { tools: {} },
        serverInfo: { name: 'work', version: '1' },
      },
      'tools/list': {
        tools: [{ name: 'whoami', inputSchema: { type: 'object' }, annotations: { readOnlyHint: true } }],
      },
      'tools/call': { content: [{ type: 'text', text: `You are ${token.accountId}` }] },
    }[method];
    json({ jsonrpc: '2.0', id, ...(result ? { result } : { error: { code: -32601, message: 'Unknown' } }) });
  });
  const url = `http://127.0.0.1:${port}/mcp`;
  return { url, close };
}

test.each(['loopback', 'paste-back'])(
  '%s: from /1on1 to a tool answer as that person, then a refresh',
  async (mode) => {
    const oidc = await startOidcProvider();
    const whoami = await startWhoami(oidc);
    const bot = await startBot({ servers: { work: whoami.url }, env: mode === 'loopback' ? {} : PASTE_BACK });
    onTestFinished(() => Promise.all([bot.close(), whoami.close(), oidc.close()]));
    const { alice } = bot;

    const thread = await open1on1(alice);
    const list = await ask(alice, thread, '@slaude /mcp', 'Your connections');
    expect(list).toMatchObject({ ephemeral: true, text: expect.stringContaining('Not connected') });
    const callback = await oidc.signIn(linkOn(await press(alice, list, 'Connect', linkOn)), 'alice');
    if (mode === 'loopback') {
      const page = await openCallback(callback);
      expect(page.page).toMatch(/Connect work\?.*Alice/s);
      expect(bot.grants(alice)).toEqual([]);
      expect((await page.confirm()).page).toContain('Connected to work');
    } else {
      expect(callback).toContain(PASTE_BACK.SLAUDE_OAUTH_REDIRECT_URL);
      alice.say(`here it is: ${callback} thanks`, thread);
    }
    await alice.waitFor('Connected to work', thread);
    expect((await ask(alice, thread, 'whoami')).text).toBe('You are alice');
    expect(statSync(join(bot.configDir(alice), '.credentials.json')).mode & 0o777).toBe(0o600);

    const [before] = bot.grants(alice);
    await (await oidc.provider.AccessToken.find(before.accessToken)).destroy();
    expect((await ask(alice, thread, 'whoami')).text).toBe('You are alice');
    const [after] = bot.grants(alice);
    expect(after.refreshToken).not.toBe(before.refreshToken);

    const code = new URL(callback).searchParams.get('code');
    expect(
      bot.leaked([code, before.accessToken, before.refreshToken, after.accessToken, after.refreshToken]),
    ).toEqual([]);
    expect(bot.slack.violations).toEqual([]);
  },
);

test('two people are each themselves, a bystander gets nothing, and a release ends it', async () => {
  const bot = await ownBot();
  const { alice, bob, provider } = bot;
  await bot.run(['connect', 'work'], { answer: (link) => provider.signIn(link, 'the-team') });
  const [hers, his] = [await open1on1(alice), await open1on1(bob)];
  expect((await ask(alice, hers, '!mcp', 'Your connections')).text).toContain('Not connected');
  await connect(alice, hers, provider);
  await connect(bob, his, provider);

  for (const words of [
    'whoami, says the bystander',
    '!mcp',
    '!mcp connect work',
    '!1on1',
    '!1on1 off',
    '!stop',
  ])
    bob.say(words, hers);
  expect((await ask(alice, hers, 'whoami')).text).toBe('You are alice');
  expect((await ask(bob, his, 'whoami')).text).toBe('You are bob');
  expect(bob.sees(hers).filter(({ ephemeral, buttons }) => ephemeral || linkOn({ buttons }))).toEqual([]);

  await ask(alice, hers, '!1on1 off', 'released');
  expect((await ask(alice, hers, 'whoami')).text).toBe('You are the-team');
  expect((await ask(bob, hers, 'whoami')).text).toBe('You are the-team');
  expect(modelInput(bot)).not.toContain('bystander');
});
