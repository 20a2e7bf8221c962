import { type ChildProcessByStdio, spawn } from 'node:child_process';
import type { Readable, Writable } from 'node:stream';
import type { SpawnOptions } from '@anthropic-ai/claude-agent-sdk/core';

// It waits for the end of its input, then ends the process group $1. The pause lets a CLI store a token
// that it is refreshing.
const WATCHDOG = `
  read -r _
  for signal in 0 0 0 TERM 0 KILL; do
    kill -s "$signal" -- "-$1" || exit 0
    sleep 1
  done`;

/**
 * Starts a CLI that cannot outlive the bot, and whose stdio servers cannot outlive it. Left alone, a CLI
 * in mid-turn waits for its model or tool for ever. The system closes the watchdog's pipe even at a kill -9.
 */
export function spawnTethered({
  command,
  args,
  cwd,
  env,
}: SpawnOptions): ChildProcessByStdio<Writable, Readable, null> {
  // stderr is left unread because it can quote requests.
  const child = spawn(command, args, { cwd, env, detached: true, stdio: ['pipe', 'pipe', 'ignore'] });
  if (child.pid === undefined) return child;
  const watchdog = spawn('/bin/sh', ['-c', WATCHDOG, 'slaude-watchdog', String(child.pid)], {
    cwd,
    env: { PATH: env.PATH },
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  watchdog.once('error', () => child.kill()).unref();
  child.once('exit', () => watchdog.stdin?.destroy());
  return child;
}
