import assert from 'node:assert/strict';
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { promisify, stripVTControlCharacters } from 'node:util';
import type { Provider } from '../../test/support/provider.js';
import { type Cost, clock, sum } from './clock.js';

const CLAUDE = createRequire(import.meta.url).resolve(
  `@anthropic-ai/claude-agent-sdk-${process.platform}-${process.arch}/claude`,
);
const PRINT = '-p whoami --tools= --strict-mcp-config --mcp-config=servers.json --allowedTools=mcp__work';

/** The peer: `claude mcp login --no-browser`, then `claude -p`, for someone new whose home is `home`. */
export async function claudeLogin(provider: Provider, home: string, modelEnv: object): Promise<Cost> {
  const env = { ...modelEnv, PATH: process.env.PATH, HOME: home, CLAUDE_CONFIG_DIR: join(home, '.claude') };
  const options = { env, cwd: home, timeout: 30_000 };
  const mcpServers = { work: { type: 'http', url: provider.url } };
  writeFileSync(join(home, 'servers.json'), JSON.stringify({ mcpServers }));
  await promisify(execFile)(
    CLAUDE,
    ['mcp', 'add', '--scope=user', '--transport=http', 'work', provider.url],
    options,
  );

  const [toLink, { login, link }] = await clock(provider, async () => {
    // The login wants a terminal, which `script` provides.
    const login = spawn('script', ['-qec', `"${CLAUDE}" mcp login --no-browser work`, '/dev/null'], options);
    return { login, link: await printed(login.stdout, /http:\S+\/authorize\?\S+/) };
  });
  const callback = await provider.signIn(link, 'peer');
  const [toAnswer, { exited }] = await clock(provider, async () => {
    login.stdin.write(`${callback}\n`);
    assert.deepEqual(await once(login, 'exit'), [0, null]);
    const print = spawn(CLAUDE, PRINT.split(' '), { ...options, stdio: ['ignore', 'pipe', 'ignore'] });
    const exited = once(print, 'exit');
    await printed(print.stdout, /^You are peer$/);
    return { exited };
  });
  await exited;
  return sum(toLink, toAnswer);
}

function printed(output: Readable, pattern: RegExp): Promise<string> {
  return new Promise((resolve, reject) => {
    createInterface(output)
      .on('line', (line) => {
        const match = pattern.exec(stripVTControlCharacters(line));
        if (match) resolve(match[0]);
      })
      .on('close', () => reject(new Error(`claude ended without printing ${pattern}`)));
  });
}
