import { PassThrough } from 'node:stream';
import { type Query, query } from '@anthropic-ai/claude-agent-sdk/core';
import type { Server } from '../config/server.js';
import { cliOptions } from './cli-options.js';

/** A CLI that connects to `servers` and is never given a prompt, so it calls no model. */
export function startIdleCli(configDir: string, servers: Server[], env: NodeJS.ProcessEnv): Query {
  return query({
    prompt: new PassThrough({ objectMode: true }),
    options: { ...cliOptions(configDir, servers, env), persistSession: false },
  });
}
