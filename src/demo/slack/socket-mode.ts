import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import type { Server } from 'node:http';
import { type WebSocket, WebSocketServer } from 'ws';
import { ACK_WITHIN, type Envelope, type Outcome, type Transport } from './transport.js';
import { APP } from './workspace.js';

const MAX_CONNECTIONS = 10;
const PING_EVERY = 10_000;

type Unanswered = Map<string, (outcome: Outcome) => void>;

/** Gives each payload to one of the app's WebSocket connections, in turn. */
export class SocketMode implements Transport {
  onConnect?: () => void;
  readonly #server: WebSocketServer;
  readonly #connections = new Map<WebSocket, Unanswered>();
  readonly #tickets = new Set<string>();
  readonly #pinger = setInterval(() => {
    for (const socket of this.#connections.keys()) socket.ping();
  }, PING_EVERY).unref();
  #turn = 0;

  constructor(server: Server) {
    this.#server = new WebSocketServer({
      server,
      verifyClient: ({ req }, decide) =>
        decide(this.#tickets.delete(req.url ?? '') && this.#connections.size < MAX_CONNECTIONS),
    });
    this.#server.on('connection', (socket) => this.#accept(socket));
  }

  /** A path that admits one connection. */
  ticket(): string {
    const path = `/link/?ticket=${randomUUID()}`;
    this.#tickets.add(path);
    return path;
  }

  async connected(): Promise<void> {
    if (this.#connections.size === 0) await once(this.#server, 'connection');
  }

  async send({ type, payload, retry = 0 }: Envelope): Promise<Outcome> {
    const connection = [...this.#connections][this.#turn++ % this.#connections.size];
    if (!connection) return { status: 'offline' };
    const [socket, unanswered] = connection;
    const id = randomUUID();
    const isEvent = type === 'events_api';
    const retries = isEvent && { retry_attempt: retry, retry_reason: retry ? 'timeout' : '' };
    socket.send(
      JSON.stringify({ envelope_id: id, type, payload, accepts_response_payload: !isEvent, ...retries }),
    );
    return new Promise((resolve) => {
      const timer = setTimeout(settle, ACK_WITHIN, { status: 'late' });
      unanswered.set(id, settle);
      function settle(outcome: Outcome): void {
        clearTimeout(timer);
        unanswered.delete(id);
        resolve(outcome);
      }
    });
  }

  /** Cuts every connection without a goodbye. */
  drop(): void {
    for (const socket of this.#connections.keys()) this.#forget(socket);
  }

  close(): void {
    clearInterval(this.#pinger);
    this.#server.close();
    this.drop();
  }

  #accept(socket: WebSocket): void {
    const unanswered: Unanswered = new Map();
    this.#connections.set(socket, unanswered);
    socket.on('message', (frame) => {
      const { envelope_id, payload } = JSON.parse(String(frame));
      unanswered.get(envelope_id)?.({ status: 'acked', payload });
    });
    socket.on('close', () => this.#forget(socket)).on('error', () => this.#forget(socket));
    const hello = {
      type: 'hello',
      num_connections: this.#connections.size,
      connection_info: { app_id: APP.id },
    };
    socket.send(JSON.stringify(hello));
    this.onConnect?.();
  }

  #forget(socket: WebSocket): void {
    for (const settle of this.#connections.get(socket)?.values() ?? []) settle({ status: 'offline' });
    this.#connections.delete(socket);
    socket.terminate();
  }
}
