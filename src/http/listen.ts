import { once } from 'node:events';
import { createServer, type RequestListener, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';

export interface Listener {
  server: Server;
  port: number;
  /** Stops listening and drops every connection. */
  close(): Promise<void>;
}

/** Port 0 takes any free one. */
export async function listen(handler: RequestListener, port = 0, host = '127.0.0.1'): Promise<Listener> {
  const server = createServer(handler).listen(port, host);
  await once(server, 'listening');
  return {
    server,
    port: (server.address() as AddressInfo).port,
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        server.closeAllConnections();
      }),
  };
}
