import type { McpServerConfig, Options } from '@anthropic-ai/claude-agent-sdk/core';
import type { Server } from '../config/server.js';
import { cliEnvironment } from './cli-environment.js';

/** What every CLI process runs with. Each line closes a leak: see docs/security.md. */
export function cliOptions(configDir: string, servers: Server[], env: NodeJS.ProcessEnv): Options {
  return {
    env: cliEnvironment(configDir, env),
    cwd: configDir,
    mcpServers: cliServers(servers),
    strictMcpConfig: true,
    settingSources: [],
    // With a file or shell tool, one person's process could read another's tokens.
    tools: [],
    // Otherwise `@/path` in a message attaches that file, and `/config` runs as a command.
    verbatimPrompts: true,
    permissionMode: 'default',
  };
}

export function cliServers(servers: Server[]): Record<string, McpServerConfig> {
  return Object.fromEntries(servers.map((server) => [server.name, cliConfig(server)]));
}

// No `oauth` block: the stored entry has all that a refresh needs.
function cliConfig(server: Server): McpServerConfig {
  if (server.type !== 'stdio') return { type: server.type, url: server.url, headers: server.headers };
  // Back to the usual cache, or a server run by uvx would be downloaded again for each person.
  const env = { XDG_CACHE_HOME: '', ...server.env };
  return { type: 'stdio', command: server.command, args: server.args, env };
}
