import type { LookupAddress } from 'node:dns';
import { isIP, type LookupFunction } from 'node:net';
import { Agent, type Dispatcher, EnvHttpProxyAgent } from 'undici';
import { addressKind, isLoopbackUrl, literalAddress } from './address-kind.js';
import { FetchFailure } from './fetch-failure.js';
import { mayConnect } from './may-connect.js';

export type Lookup = (hostname: string) => Promise<LookupAddress[]>;

/** Gives the dispatcher that may carry a request to this URL, or refuses it. */
export type Router = (url: URL) => Promise<Dispatcher>;

const KEEP_ALIVE_MS = 30_000;

export function createRouter(
  { server, pinned }: { server?: URL; pinned?: URL },
  env: NodeJS.ProcessEnv,
  lookup: Lookup,
): Router {
  const proxy = env.https_proxy || env.HTTPS_PROXY || env.http_proxy || env.HTTP_PROXY;
  let serverIsInternal: boolean | undefined = server ? undefined : false;
  let proxied: Dispatcher | undefined;

  async function resolve(url: URL): Promise<LookupAddress[]> {
    const address = literalAddress(url);
    return address ? [{ address, family: isIP(address) }] : lookup(url.hostname);
  }

  /** Settled by the first answer, so that a later one cannot widen what the server may reach. */
  async function isServerInternal(): Promise<boolean> {
    if (server && serverIsInternal === undefined) {
      const kinds = (await resolve(server).catch(() => [])).map(({ address }) => addressKind(address));
      if (kinds.length > 0 || proxy) {
        serverIsInternal ??= kinds.length > 0 && kinds.every((to) => to === 'private' || to === 'loopback');
      }
    }
    return serverIsInternal ?? false;
  }

  async function permitted(
    url: URL,
    addresses: LookupAddress[],
  ): Promise<[LookupAddress, ...LookupAddress[]]> {
    const connection = {
      encrypted: url.protocol === 'https:',
      serverIsInternal: await isServerInternal(),
      toServerHost: url.hostname === server?.hostname,
      toPinnedHost: url.hostname === pinned?.hostname,
    };
    const [first, ...rest] = addresses.filter(({ address }) =>
      mayConnect({ ...connection, to: addressKind(address) }),
    );
    if (first) return [first, ...rest];
    throw connection.encrypted || isLoopbackUrl(url)
      ? new FetchFailure(
          'forbidden-address',
          `${url.host} is at an address that is off limits to this server`,
        )
      : new FetchFailure('not-https', `${url.host} does not use https`);
  }

  /** The socket is handed only addresses that passed, so no second DNS answer can differ from the checked one. */
  function agentOptions(scheme: string): { keepAliveTimeout: number; connect: { lookup: LookupFunction } } {
    const checkedLookup: LookupFunction = (hostname, { all }, done) => {
      lookup(hostname)
        .then((addresses) => permitted(new URL(`${scheme}://${hostname}`), addresses))
        .then(
          (addresses) =>
            all ? done(null, addresses) : done(null, addresses[0].address, addresses[0].family),
          (error) => done(error, []),
        );
    };
    return { keepAliveTimeout: KEEP_ALIVE_MS, connect: { lookup: checkedLookup } };
  }

  const plain = new Agent(agentOptions('http'));
  const direct = new Agent(agentOptions('https'));

  return async (url) => {
    if (url.protocol !== 'https:' && url.protocol !== 'http:') {
      throw new FetchFailure('not-https', `a ${url.protocol.slice(0, 20)} address does not use https`);
    }
    // Sockets skip the lookup for a literal.
    if (literalAddress(url)) await permitted(url, await resolve(url));
    if (url.protocol === 'http:') return plain;
    if (!proxy || isLoopbackUrl(url)) return direct;

    // The proxy picks the address, so check what can be seen from here. Often only the proxy can resolve a name.
    const addresses = await resolve(url).catch(() => []);
    if (addresses.some(({ address }) => addressKind(address) === 'loopback')) return direct;
    for (const address of addresses) await permitted(url, [address]);
    proxied ??= new EnvHttpProxyAgent({
      ...agentOptions('https'),
      httpProxy: '',
      httpsProxy: proxy.includes('://') ? proxy : `http://${proxy}`,
      noProxy: env.no_proxy || env.NO_PROXY || '',
    });
    return proxied;
  };
}
