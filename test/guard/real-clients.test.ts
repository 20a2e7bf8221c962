import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { promisify, stripVTControlCharacters } from 'node:util';
import { UnauthorizedError } from '@modelcontextprotocol/sdk/client/auth.js';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { startScriptedModel } from '../../src/demo/scripted-model.js';
import { approveAs } from '../../src/demo/smoke/approve-as.js';
import { startSampleGuard } from '../../src/guard/sample/start-sample-guard.js';
import { scratchDir } from '../support/scratch.js';
import { skipSeconds } from './clock.js';
import { MAIN } from './configured-guard.js';
import { startDocumentHost } from './document-host.js';
import { REDIRECT } from './test-client.js';

const CLAUDE = createRequire(import.meta.url).resolve(
  `@anthropic-ai/claude-agent-sdk-${process.platform}-${process.arch}/claude`,
);
const ALICE = 'You are Alice (alice@example.com), in team Finance.';

const host = await startDocumentHost();
const guard = await startSampleGuard({ port: 0, createFetch: host.createFetch });
const model = await startScriptedModel();
afterAll(() => Promise.all([guard.close(), host.close(), model.close()]));

test.each([
  ['registration', undefined],
  ['metadata document', 'https://app.example/client.json'],
])("the MCP SDK's client connects by %s, calls a tool and refreshes", async (_name, clientMetadataUrl) => {
  const clientMetadata = { client_name: 'SDK', redirect_uris: [REDIRECT] };
  host.documents.set(clientMetadataUrl, { client_id: clientMetadataUrl, ...clientMetadata });
  const saved = {};
  const keep = (name) => (value) => void Object.assign(saved, { [name]: value });
  const authProvider = {
    redirectUrl: REDIRECT,
    clientMetadata,
    clientMetadataUrl,
    clientInformation: () => saved.client,
    saveClientInformation: keep('client'),
    tokens: () => saved.tokens,
    saveTokens: keep('tokens'),
    codeVerifier: () => saved.verifier,
    saveCodeVerifier: keep('verifier'),
    redirectToAuthorization: keep('link'),
  };
  const transport = () => new StreamableHTTPClientTransport(new URL(guard.url), { authProvider });
  const client = new Client({ name: 'test', version: '1' });
  onTestFinished(() => client.close());

  const first = transport();
  await expect(new Client({ name: 'test', version: '1' }).connect(first)).rejects.toThrow(UnauthorizedError);
  await first.finishAuth(new URL(await approveAs(saved.link, 'Alice', 'finance')).searchParams.get('code'));
  expect(saved.client.client_id).toEqual(clientMetadataUrl ?? expect.stringMatching(/^[\w-]{36}$/));
  await client.connect(transport());
  const whoami = async () => (await client.callTool({ name: 'whoami' })).content[0].text;
  expect(await whoami()).toBe(ALICE);

  const before = saved.tokens.refresh_token;
  skipSeconds(3601);
  expect(await whoami()).toBe(ALICE);
  expect(saved.tokens.refresh_token).not.toBe(before);
});

/** Plays the person at a terminal: opens the link that a command prints, and pastes the address it ends at. */
async function signInThrough(command, args, env) {
  const child = spawn(command, args, { env, cwd: env.HOME });
  onTestFinished(() => void child.kill());
  const exited = once(child, 'exit');
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk));
  const linkPattern = /http:\/\/localhost:\d+\/authorize\?\S+(?=\s)/;
  await expect.poll(() => stripVTControlCharacters(output)).toMatch(linkPattern);
  const [link] = linkPattern.exec(stripVTControlCharacters(output));
  child.stdin.write(`${await approveAs(link, 'Alice', 'finance')}\n`);
  expect((await exited)[0], output).toBe(0);
}

/** A home with the Claude CLI's folder in it, where slaude would keep it, and one server. */
function scratchHome(url) {
  const home = scratchDir();
  const env = { ...model.env, PATH: process.env.PATH, HOME: home, CLAUDE_CONFIG_DIR: join(home, '.claude') };
  writeFileSync(join(home, '.mcp.json'), JSON.stringify({ mcpServers: { sample: { type: 'http', url } } }));
  return env;
}

async function claude(env, ...args) {
  const run = promisify(execFile)(CLAUDE, args, { env, cwd: env.HOME });
  run.child.stdin.end();
  return (await run).stdout;
}

function storedEntry(env) {
  const { mcpOAuth } = JSON.parse(readFileSync(join(env.CLAUDE_CONFIG_DIR, '.credentials.json'), 'utf8'));
  return Object.values(mcpOAuth)[0];
}

async function expectCliToCallAndRefresh(env) {
  const options = ['--tools=', '--strict-mcp-config', '--mcp-config=.mcp.json', '--allowedTools=mcp__sample'];
  const before = storedEntry(env).refreshToken;
  expect(await claude(env, '-p', 'whoami', ...options)).toContain(ALICE);
  expect(storedEntry(env).refreshToken).toBe(before);
  // Only the guard's clock moves, so it is the invalid_token challenge that makes the CLI refresh.
  skipSeconds(3601);
  expect(await claude(env, '-p', 'whoami', ...options)).toContain(ALICE);
  expect(storedEntry(env).refreshToken).not.toBe(before);
}

test.each([
  ['metadata document', true],
  ['registration', false],
])(
  'claude mcp login connects by %s, and the CLI calls a tool and refreshes',
  async (_name, clientDocuments) => {
    const own = await startSampleGuard({ port: 0, clientDocuments, createFetch: host.createFetch });
    onTestFinished(() => own.close());
    const client_id = 'https://claude.ai/oauth/claude-code-client-metadata';
    const redirect_uris = ['http://localhost/callback', 'http://127.0.0.1/callback'];
    host.documents.set(client_id, { client_id, client_name: 'Claude Code', redirect_uris });

    const env = scratchHome(own.url);
    await claude(env, 'mcp', 'add', '--scope=user', '--transport=http', 'sample', own.url);
    // The login wants a terminal, which `script` provides.
    await signInThrough('script', ['-qec', `"${CLAUDE}" mcp login --no-browser sample`, '/dev/null'], env);
    expect(storedEntry(env).clientId === client_id).toBe(clientDocuments);
    await expectCliToCallAndRefresh(env);
  },
);

test('slaude connects, and the CLI calls a tool and refreshes', async () => {
  const env = scratchHome(guard.url);
  const slaudeEnv = { PATH: env.PATH, HOME: scratchDir(), SLAUDE_HOME: env.HOME };
  await signInThrough(process.execPath, [MAIN, 'connect', 'sample'], slaudeEnv);
  await expectCliToCallAndRefresh(env);
});
