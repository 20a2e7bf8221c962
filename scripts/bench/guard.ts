import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { Pool } from 'undici';
import { configureGuard, spawnGuard } from '../../test/guard/configured-guard.js';
import { interleave } from './interleave.js';
import { median } from './median.js';
import { type Row, ratio } from './row.js';

const ROUNDS = 9;
const CALLS_IN_TURN = 500;
const CALLS_AT_ONCE = 4000;
const CONNECTIONS = 32;
const TARGET_MS = 2;
const TARGET_PER_SECOND = 1000;

const CALL = JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name: 'whoami' } });

// It does no work and has a thread of its own, so all that is measured is what the guard adds.
const UPSTREAM = `
  const reply = JSON.stringify({ jsonrpc: '2.0', id: 1, result: { content: [{ type: 'text', text: 'x'.repeat(1000) }] } });
  const server = require('node:http').createServer((request, response) => {
    request.resume().on('end', () => response.setHeader('content-type', 'application/json').end(reply));
  });
  server.listen(0, '127.0.0.1', () => require('node:worker_threads').parentPort.postMessage(server.address().port));
`;

interface Round {
  latencyMs: number;
  perSecond: number;
}

/** Tool calls through the real `slaude guard` process, in rounds that alternate with calling the upstream. */
export async function benchGuard(): Promise<Row[]> {
  const dir = mkdtempSync(join(tmpdir(), 'slaude-bench-guard-'));
  const upstream = new Worker(UPSTREAM, { eval: true, execArgv: [] });
  const upstreamUrl = `http://127.0.0.1:${(await once(upstream, 'message'))[0]}/mcp`;
  const setup = await configureGuard(dir, { upstream: { url: upstreamUrl } });
  const guard = await spawnGuard('--config', setup.configPath);
  try {
    const { access_token } = await (await setup.newClient()).connect();
    const { guarded, direct } = await interleave(ROUNDS, {
      guarded: () => runRound(guard.url, access_token),
      direct: () => runRound(upstreamUrl, access_token),
    });
    return report(guarded, direct);
  } finally {
    await Promise.all([guard.stop(), setup.idp.close(), upstream.terminate()]);
    rmSync(dir, { recursive: true });
  }
}

async function runRound(url: string, token: string): Promise<Round> {
  const { origin, pathname: path } = new URL(url);
  const pool = new Pool(origin, { connections: CONNECTIONS });
  const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' };

  async function callInTurn(count: number): Promise<number[]> {
    const times = [];
    for (let call = 0; call < count; call++) {
      const start = performance.now();
      const { statusCode, body } = await pool.request({ method: 'POST', path, headers, body: CALL });
      await body.text();
      if (statusCode !== 200) throw new Error(`${url} answered ${statusCode}`);
      times.push(performance.now() - start);
    }
    return times;
  }

  const latencyMs = median(await callInTurn(CALLS_IN_TURN));
  const start = performance.now();
  await Promise.all(Array.from({ length: CONNECTIONS }, () => callInTurn(CALLS_AT_ONCE / CONNECTIONS)));
  const perSecond = CALLS_AT_ONCE / ((performance.now() - start) / 1000);
  await pool.close();
  return { latencyMs, perSecond };
}

function report(ours: Round, direct: Round): Row[] {
  const added = ours.latencyMs - direct.latencyMs;
  return [
    {
      measure: 'A tool call through the guard',
      ours: `${ours.latencyMs.toFixed(2)} ms (${added.toFixed(2)} ms added)`,
      baseline: `${direct.latencyMs.toFixed(2)} ms direct`,
      ratio: ratio(ours.latencyMs, direct.latencyMs),
      target: `under ${TARGET_MS} ms added`,
      met: added < TARGET_MS,
    },
    {
      measure: `Tool calls through the guard, ${CONNECTIONS} at once`,
      ours: `${Math.round(ours.perSecond)} a second`,
      baseline: `${Math.round(direct.perSecond)} a second direct`,
      ratio: ratio(1 / ours.perSecond, 1 / direct.perSecond),
      target: `at least ${TARGET_PER_SECOND} a second`,
      met: ours.perSecond >= TARGET_PER_SECOND,
    },
  ];
}
