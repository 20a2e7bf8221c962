import { unwatchFile, watchFile } from 'node:fs';
import type { Server } from 'node:http';
import type { Logger } from '../config/create-logger.js';
import { createGuardedFetch } from '../http/guarded-fetch.js';
import { readGuardConfig } from './config/read-guard-config.js';
import { createGuard } from './create-guard.js';
import { listenOrExplain } from './listen-or-explain.js';
import type { CreateFetch } from './oauth/client-finder.js';
import { oidcSignIn } from './sign-in/oidc-sign-in.js';

const DRAIN_MS = 5000;

interface Options {
  configPath: string;
  env: NodeJS.ProcessEnv;
  log: Logger;
  /** These two take the place of the config's. */
  port?: number;
  clientDocuments?: boolean;
}

export interface RunningGuard {
  /** The MCP endpoint's public URL. */
  url: string;
  close(): Promise<void>;
}

/** Runs the guard that a config file describes, following later edits to its teams. */
export async function startGuard({
  configPath,
  env,
  log,
  port,
  clientDocuments,
}: Options): Promise<RunningGuard> {
  const config = readGuardConfig(configPath, env);
  config.listen.port = port ?? config.listen.port;
  config.clientDocuments = clientDocuments ?? config.clientDocuments;
  const createFetch: CreateFetch = (options) => createGuardedFetch({ ...options, env });
  const signIn = oidcSignIn(config.signIn, createFetch({ trustedUrl: config.signIn.issuer }), log);
  const guard = await createGuard({ config, log, signIn, createFetch });
  const listener = await listenOrExplain(guard.handle, config.listen.port, config.listen.host).catch(
    (error) => {
      guard.close();
      throw error;
    },
  );

  function reloadTeams(): void {
    try {
      guard.setTeams(readGuardConfig(configPath, env).teams);
      log.info('teams reloaded; any other change needs a restart');
    } catch (error) {
      log.error({ problem: (error as Error).message }, 'config not reloaded; the earlier teams still apply');
    }
  }
  // Polling also sees a file that an editor, or Kubernetes, replaced instead of rewriting.
  watchFile(configPath, { interval: 500 }, reloadTeams);

  return {
    url: guard.url,
    async close() {
      unwatchFile(configPath, reloadTeams);
      await drain(listener.server);
      guard.close();
    },
  };
}

/** Lets requests finish: a client that never got its rotated refresh token would have to sign in again. */
async function drain(server: Server): Promise<void> {
  const idle = setInterval(() => server.closeIdleConnections(), 20);
  const deadline = setTimeout(() => server.closeAllConnections(), DRAIN_MS);
  await new Promise((resolve) => server.close(resolve));
  clearInterval(idle);
  clearTimeout(deadline);
}
