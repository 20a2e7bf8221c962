import type { RequestListener } from 'node:http';
import express from 'express';
import type { Logger } from '../config/create-logger.js';
import { browserRoutes } from './browser-routes.js';
import type { GuardConfig } from './config/guard-config.js';
import { type CreateFetch, createClientFinder } from './oauth/client-finder.js';
import { clientRoutes } from './oauth/client-routes.js';
import { metadataRoutes } from './oauth/metadata-routes.js';
import { PATHS } from './paths.js';
import { mcpEndpoint } from './proxy/mcp-endpoint.js';
import { Upstream } from './proxy/upstream.js';
import { Resource } from './resource.js';
import { Roster, type Team } from './roster.js';
import type { SignInProvider } from './sign-in/sign-in-routes.js';
import { openGuardStore } from './store/open-guard-store.js';
import { loadSigner } from './tokens/signer.js';
import { whyGrantEnded } from './why-grant-ended.js';

const SWEEP_INTERVAL_MS = 600_000;

interface Options {
  config: Omit<GuardConfig, 'signIn' | 'listen'>;
  signIn: SignInProvider;
  log: Logger;
  /** Makes the fetch for client metadata documents. */
  createFetch: CreateFetch;
}

export interface Guard {
  /** The MCP endpoint's public URL. */
  url: string;
  handle: RequestListener;
  /** Takes effect at once, and ends the grants of those who are no longer in their team. */
  setTeams(teams: Team[]): void;
  close(): void;
}

export async function createGuard({ config, signIn, log, createFetch }: Options): Promise<Guard> {
  const { name, grantDays, clientDocuments, requestsPerMinute } = config;
  const resource = new Resource(config.publicUrl, config.hostAliases);
  const store = openGuardStore(config.database);
  const roster = new Roster(config.teams);
  const signer = await loadSigner(store, resource.origin);
  const context = { name, grantDays, clientDocuments, resource, roster, store, signer, log };

  const upstream = new Upstream(context, config.upstream);
  const mcp = mcpEndpoint(context, upstream);
  const findClient = createClientFinder(context, createFetch);
  const app = express()
    .disable('x-powered-by')
    .set('trust proxy', config.proxyHops)
    .get(PATHS.health, (_request, response) => {
      response.type('text').send('ok\n');
    })
    .use(
      metadataRoutes(context),
      clientRoutes(context, requestsPerMinute),
      browserRoutes(context, { signIn, findClient, requestsPerMinute }),
    );

  function sweep(): void {
    try {
      store.sweep();
      for (const grant of store.grants.all()) {
        const reason = whyGrantEnded(context, grant);
        if (!reason) continue;
        store.grants.revoke(grant.id);
        log.info({ grant: grant.id, reason }, 'grant revoked');
      }
    } catch (err) {
      log.error({ err }, 'sweep failed');
    }
  }
  sweep();
  const sweeper = setInterval(sweep, SWEEP_INTERVAL_MS).unref();

  return {
    url: resource.url,
    handle(request, response) {
      const [path = ''] = (request.url ?? '').split('?', 1);
      (resource.hasPath(path) ? mcp : app)(request, response);
    },
    setTeams(teams) {
      roster.replace(teams);
      sweep();
    },
    close() {
      clearInterval(sweeper);
      upstream.close();
      store.close();
    },
  };
}
