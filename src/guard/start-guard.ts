import { unwatchFile, watchFile } from 'node:fs';
import type { Logger } from '../config/create-logger.js';
import { createGuardedFetch } from '../http/guarded-fetch.js';
import { readGuardConfig } from './config/read-guard-config.js';
import { createGuard } from './create-guard.js';
import { listenOrExplain } from './listen-or-explain.js';
import type { CreateFetch } from './oauth/client-finder.js';
import { oidcSignIn } from './sign-in/oidc-sign-in.js';

interface Options {
  configPath: string;
  env: NodeJS.ProcessEnv;
  log: Logger;
  /** In place of the config's. */
  port?: number;
}

export interface RunningGuard {
  /** The MCP endpoint's public URL. */
  url: string;
  close(): Promise<void>;
}

/** Runs the guard that a config file describes, following later edits to its teams. */
export async function startGuard({ configPath, env, log, port }: Options): Promise<RunningGuard> {
  const config = readGuardConfig(configPath, env);
  const createFetch: CreateFetch = (options) => createGuardedFetch({ ...options, env });
  const signIn = oidcSignIn(config.signIn, createFetch({ trustedUrl: config.signIn.issuer }), log);
  const guard = await createGuard({ config, log, signIn, createFetch });
  const listener = await listenOrExplain(guard.handle, port ?? config.listen.port, config.listen.host).catch(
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
      await listener.close();
      guard.close();
    },
  };
}
