import type { Fetch } from '../http/guarded-fetch.js';
import { assertAvailable, type Reply, request } from './request.js';

/** A metadata document, or nothing for a miss: a 404, say, or a web app that answers every path with 200. */
export async function fetchDocument(
  fetch: Fetch,
  url: string,
  headers: Record<string, string> = {},
): Promise<Reply['body']> {
  const reply = await request(fetch, url, { headers: { ...headers, accept: 'application/json' } });
  assertAvailable(reply, url);
  return reply.ok ? reply.body : undefined;
}
