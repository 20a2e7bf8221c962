import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { connect } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { createGuardedFetch } from '../../src/http/guarded-fetch.js';
import { listen } from '../../src/http/listen.js';
import { scratchDir } from '../support/scratch.js';

const run = promisify(execFile);

// Node takes extra authorities only as it starts, so the fetches that trust one run in a process of their own.
const CLIENT = `
  import { createGuardedFetch } from '${new URL('../../dist/http/guarded-fetch.js', import.meta.url)}';
  const [port, proxy] = process.argv.slice(1);
  const loopback = async () => [{ address: '127.0.0.1', family: 4 }];
  const unresolvable = () => Promise.reject(new Error('no such name'));
  for (const options of [{ lookup: loopback }, { lookup: unresolvable, env: { HTTPS_PROXY: proxy } }]) {
    for (const host of ['right.test', 'wrong.test']) {
      const url = 'https://' + host + ':' + port;
      const fetch = createGuardedFetch({ ...options, trustedUrl: url });
      console.log(await fetch(url).then((reply) => reply.text(), (error) => error.message));
    }
  }
  process.exit();
`;

async function serveTls() {
  const cwd = scratchDir();
  const request =
    'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem -days 1 ' +
    '-subj /CN=right.test -addext subjectAltName=DNS:right.test';
  await run('openssl', request.split(' '), { cwd });
  const [key, cert] = ['key.pem', 'cert.pem'].map((name) => readFileSync(join(cwd, name)));
  const server = createServer({ key, cert }, (_request, response) => response.end('ok'));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { port: server.address().port, authority: join(cwd, 'cert.pem') };
}

test('refuses a certificate from an unknown authority', async () => {
  const url = `https://127.0.0.1:${(await serveTls()).port}`;
  await expect(createGuardedFetch({ trustedUrl: url })(url)).rejects.toThrow(
    /SELF_SIGNED_CERT.*NODE_EXTRA_CA_CERTS/,
  );
});

test("trusts the operator's authority for the right name alone, directly and through a proxy", async () => {
  const { port, authority } = await serveTls();
  const proxy = await listen(() => {});
  onTestFinished(proxy.close);
  const tunnels = [];
  proxy.server.on('connect', ({ url, headers }, socket) => {
    tunnels.push([url, headers['proxy-authorization']]);
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    pipeline(socket, connect(port, '127.0.0.1'), socket, () => {});
  });

  const args = ['--input-type=module', '-e', CLIENT, `${port}`, `http://me:pw@localhost:${proxy.port}`];
  const { stdout } = await run(process.execPath, args, { env: { NODE_EXTRA_CA_CERTS: authority } });
  const wrongName = expect.stringContaining('ERR_TLS_CERT_ALTNAME_INVALID');
  expect(stdout.trim().split('\n')).toEqual(['ok', wrongName, 'ok', wrongName]);
  expect(tunnels).toEqual(
    ['right', 'wrong'].map((host) => [`${host}.test:${port}`, `Basic ${btoa('me:pw')}`]),
  );
});
