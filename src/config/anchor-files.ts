import { existsSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Server } from './server.js';

/**
 * Claude Code runs a local server beside `.mcp.json`, but here the tokens are there too, so it runs elsewhere.
 * A file named relative to `dir` is given by its full path. A folder is not: `.` would hand over the tokens.
 */
export function anchorFiles(server: Server, dir: string): Server {
  if (server.type !== 'stdio') return server;
  const anchor = (word: string): string => {
    const path = resolve(dir, word);
    return existsSync(path) && statSync(path).isFile() ? path : word;
  };
  const command = server.command.includes('/') ? anchor(server.command) : server.command;
  return { ...server, command, args: server.args.map(anchor) };
}
