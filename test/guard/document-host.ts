import { createGuardedFetch } from '../../src/http/guarded-fetch.js';
import { listen } from '../../src/http/listen.js';

/**
 * Stands in for every web site that hosts a client metadata document. `createFetch` is the real guarded
 * fetch, with the limits that the guard asks for, sent to loopback whatever the URL.
 */
export async function startDocumentHost() {
  const documents = new Map();
  const fetched = [];
  const { port, close } = await listen((request, response) => {
    const url = decodeURIComponent(request.url.slice(1));
    fetched.push(url);
    const document = documents.get(url);
    if (typeof document === 'function') document(response);
    else response.writeHead(document ? 200 : 404).end(JSON.stringify(document));
  });
  const local = (url) => `http://127.0.0.1:${port}/${encodeURIComponent(url)}`;
  const createFetch = (limits) => (url, init) =>
    createGuardedFetch({ ...limits, trustedUrl: local('') })(local(url), init);
  return { documents, fetched, local, createFetch, close };
}
