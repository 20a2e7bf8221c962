import { Command, InvalidArgumentError, Option } from 'commander';
import { ConfigError } from '../config/config-error.js';
import type { GrantAdmin } from '../guard/grant-admin.js';

const SAMPLE_PORT = 8090;

interface Options {
  config: string;
  sample?: true;
  port?: number;
  database?: string;
}

export function guardCommand(): Command {
  const guard = new Command('guard')
    .description('put an in-house MCP server behind per-person sign-in')
    .configureHelp({ showGlobalOptions: true })
    .option('--config <file>', "the guard's settings", 'guard.json')
    .addOption(
      new Option('--sample', 'guard a sample server on localhost, with no config').conflicts('config'),
    )
    .option('--port <number>', `the port to listen on (${SAMPLE_PORT} for the sample)`, parsePort)
    .option('--database <file>', "with --sample: keep the sample's keys and grants in this file")
    .hook('preAction', () => {
      const { database, sample } = guard.opts<Options>();
      if (database && !sample)
        throw new ConfigError('--database goes with --sample. Set database in the config.');
    })
    .action(serve);

  guard
    .command('grants')
    .description('list who has connected which client')
    .action(() => manage(guard.opts(), (admin) => admin.list()));
  guard
    .command('use-team <grant-or-email> <team>')
    .description("move a grant, or all of a person's, to another of their teams")
    .action((which, team) => manage(guard.opts(), (admin) => admin.useTeam(which, team)));
  guard
    .command('revoke <grant-or-email>')
    .description("revoke a grant, or all of a person's")
    .action((which) => manage(guard.opts(), (admin) => admin.revoke(which)));
  return guard;
}

async function serve({ config, sample, port, database }: Options): Promise<void> {
  const log = (await import('../config/create-logger.js')).createLogger();
  const guard = sample
    ? await (await import('../guard/sample/start-sample-guard.js')).startSampleGuard({
        port: port ?? SAMPLE_PORT,
        database,
        log,
      })
    : await (await import('../guard/start-guard.js')).startGuard({
        configPath: config,
        env: process.env,
        port,
        log,
      });
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => guard.close());
  log.info({ url: guard.url }, 'guard ready');
}

async function manage(
  { config, sample, database }: Options,
  run: (admin: GrantAdmin) => string,
): Promise<void> {
  if (sample && !database)
    throw new ConfigError('Start the sample with --database <file>, and pass it here too.');
  const { GrantAdmin } = await import('../guard/grant-admin.js');
  const admin = new GrantAdmin(
    database
      ? { database, teams: (await import('../guard/sample/sample-people.js')).SAMPLE_TEAMS }
      : (await import('../guard/config/read-guard-config.js')).readGrantSettings(config, process.env),
  );
  try {
    console.log(run(admin));
  } finally {
    admin.close();
  }
}

function parsePort(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) > 65535)
    throw new InvalidArgumentError('Use a number from 0 to 65535.');
  return Number(text);
}
