import { json } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { createGuardedFetch } from '../../src/http/guarded-fetch.js';
import { listen } from '../../src/http/listen.js';
import { probeServer } from '../../src/oauth/probe-server.js';

const GUARDED = 'guarded';

/** Each method gets the status listed for it. A guarded one gets 401, or 200 with the good token. */
async function serve(methods: Record<string, number | typeof GUARDED>) {
  const { port, close } = await listen(async (request, response) => {
    const { method } = await json(request);
    const guarded = request.headers.authorization === 'Bearer good' ? 200 : 401;
    const status = methods[method] === GUARDED ? guarded : methods[method];
    response.writeHead(status).end(status === 200 ? '{"jsonrpc":"2.0","id":1,"result":{}}' : '');
  });
  onTestFinished(close);
  const server = { name: 'work', type: 'http', url: `http://127.0.0.1:${port}`, headers: {}, oauth: {} };
  const fetch = createGuardedFetch({ trustedUrl: server.url });
  return (token?, route?) => probeServer(server, fetch, token, route);
}

test.for([
  ['has no initialize', [GUARDED, 404, GUARDED]],
  ['has no initialize, and greets anyone', [200, 404, GUARDED]],
  ['crashes on a method that it does not know', [500, GUARDED, GUARDED]],
  ['forbids a method that it does not know', [403, GUARDED, GUARDED]],
  ['answers 401 to a method that it does not know', [401, GUARDED, GUARDED]],
  ['lets anyone initialize', [GUARDED, 200, GUARDED]],
])('tells a good token from a bad one at a server that %s', async ([, [discover, initialize, list]]) => {
  const probe = await serve({ 'server/discover': discover, initialize, 'tools/list': list });
  const { status, route } = await probe();
  expect(status).toBe(401);
  for (const known of [route, undefined]) {
    expect((await probe('good', known)).outcome).toBe('answered');
    expect((await probe('bad', known)).outcome).toBe('denied');
  }
});
