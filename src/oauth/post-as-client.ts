import { allowInsecureRequests, type ClientAuth, customFetch, type HttpRequestOptions } from 'oauth4webapi';
import type { Fetch } from '../http/guarded-fetch.js';
import type { ClientAuthentication } from './client-authentication.js';
import { assertAvailable, type Reply, request } from './request.js';

type Write = (auth: ClientAuth, options: HttpRequestOptions<'POST', URLSearchParams>) => Promise<Response>;

interface Attempt {
  reply: Reply;
  way: ClientAuthentication;
}

/**
 * Posts with each of `ways` until the server lets the client in, since many hold a client to one method and
 * do not say which. A request that is turned away there has redeemed nothing (RFC 6749 §4.1.3).
 */
export async function postAsClient(
  fetch: Fetch,
  ways: ClientAuthentication[],
  write: Write,
): Promise<Attempt> {
  let first!: Attempt;
  for (const way of ways) {
    const reply = await post(fetch, way.apply, write);
    // A server that reads only the body finds `client_id` missing.
    if (!rejectsClient(reply) && reply.body?.error !== 'invalid_request') return { reply, way };
    first ??= { reply, way };
  }
  return first;
}

export function rejectsClient({ status, body }: Reply): boolean {
  const error = body?.error;
  return error ? error === 'invalid_client' || error === 'unauthorized_client' : status === 401;
}

/**
 * Has oauth4webapi write a request, and takes the reply away from it: it would reject a 201, a null field or
 * an unusual `token_type`, all of which real providers send.
 */
async function post(fetch: Fetch, auth: ClientAuth, write: Write): Promise<Reply> {
  let reply!: Reply;
  await write(auth, {
    // The guarded fetch decides where plain http is allowed.
    [allowInsecureRequests]: true,
    [customFetch]: async (url, { headers: { 'user-agent': _library, ...headers }, body }) => {
      reply = await request(fetch, url, { method: 'POST', headers, body: String(body), redirect: 'manual' });
      assertAvailable(reply, url);
      return new Response();
    },
  });
  return reply;
}
