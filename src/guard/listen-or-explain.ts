import type { RequestListener } from 'node:http';
import { ConfigError } from '../config/config-error.js';
import { type Listener, listen } from '../http/listen.js';

/** Longer than a load balancer keeps an idle connection, or it would now and then use one we had closed. */
const KEEP_ALIVE_MS = 620_000;

export async function listenOrExplain(
  handler: RequestListener,
  port: number,
  host: string,
): Promise<Listener> {
  try {
    const listener = await listen(handler, port, host);
    listener.server.keepAliveTimeout = KEEP_ALIVE_MS;
    return listener;
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    const fix = code === 'EADDRINUSE' ? 'Stop what is using it' : 'Check listen.host in the config';
    throw new ConfigError(`Cannot listen on ${host}:${port} (${code}). ${fix}, or choose another --port.`);
  }
}
