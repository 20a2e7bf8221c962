import { allowInsecureRequests, customFetch, type HttpRequestOptions } from 'oauth4webapi';
import type { Fetch } from '../http/guarded-fetch.js';
import { assertAvailable, type Reply, request } from './request.js';

type Options = HttpRequestOptions<'POST', URLSearchParams>;

/**
 * Has oauth4webapi write a request, and takes the reply away from it: it would reject a 201, a null field or
 * an unusual `token_type`, all of which real providers send.
 */
export async function postWithLibrary(
  fetch: Fetch,
  write: (options: Options) => Promise<Response>,
): Promise<Reply> {
  let reply!: Reply;
  await write({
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
