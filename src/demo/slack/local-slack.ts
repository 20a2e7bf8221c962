import { listen } from '../../http/listen.js';
import { chatMethods } from './chat-methods.js';
import { Events } from './events.js';
import { Interactions } from './interactions.js';
import { lookupMethods } from './lookup-methods.js';
import { Person } from './person.js';
import { ResponseUrls } from './response-urls.js';
import type { SeenMessage } from './seen.js';
import { type RequestUrl, SignedHttp } from './signed-http.js';
import { SocketMode } from './socket-mode.js';
import { Triggers } from './triggers.js';
import { viewMethods } from './view-methods.js';
import { type Call, type Fault, WebApi, type WebApiOptions } from './web-api.js';
import { APP, TEAM, type UserKind, Workspace } from './workspace.js';

interface LocalSlackOptions extends WebApiOptions {
  /** Deliver to this Request URL instead of over Socket Mode. */
  http?: RequestUrl;
}

export interface LocalSlack {
  /** Points the bot here. With `http` it has the signing secret in place of the app token. */
  env: Record<string, string>;
  botUserId: string;
  teamId: string;
  /** The id of the default channel. */
  channel: string;
  /** Everything the app sent. */
  calls: Call[];
  /** What the app did that real Slack would reject or hide. It should stay empty. */
  violations: string[];
  /** Whom the app's messages notified. */
  pings: Workspace['pings'];
  workspace: Workspace;
  addPerson(who: { name: string; kind?: UserKind }): Person;
  /** Returns its id. */
  addChannel(name: string): string;
  /** Resolves once the app can be reached. Events that it missed then arrive as retries. */
  connected(): Promise<void>;
  /** `method` can also be `response_url`. */
  failNext(method: string, fault: Fault): void;
  dropSocket(): void;
  /** Sends a message's events again, as retries. */
  redeliver(message: SeenMessage): void;
  revokeTokens(): void;
  /** Ages triggers, response URLs, streams, statuses and rate limits. */
  advanceClock(milliseconds: number): void;
  close(): Promise<void>;
}

/** Slack's Web API and event delivery on loopback, as strict as Slack documents itself to be. */
export async function startLocalSlack(options: LocalSlackOptions = {}): Promise<LocalSlack> {
  const listener = await listen((request, response) => {
    api.serve(request, response).catch((error) => {
      if (request.complete) workspace.violations.push(`${request.url}: ${error}`);
      response.writeHead(400).end();
    });
  });
  // Longer than any client keeps an idle connection, so that none is reused just as it closes.
  listener.server.keepAliveTimeout = 120_000;
  const host = `127.0.0.1:${listener.port}`;
  const workspace = new Workspace();
  const sockets = new SocketMode(listener.server);
  const transport = options.http ? new SignedHttp(options.http) : sockets;
  const events = new Events(workspace, transport, options.rateLimits !== false);
  const triggers = new Triggers(workspace);
  const responseUrls = new ResponseUrls(workspace, events, `http://${host}`);
  const methods = {
    ...chatMethods(workspace, events),
    ...lookupMethods(workspace),
    ...viewMethods(workspace, triggers),
    'apps.connections.open': () => ({ url: `ws://${host}${sockets.ticket()}` }),
  };
  const api = new WebApi(workspace, methods, responseUrls, options);
  const interactions = new Interactions(workspace, transport, api, triggers, responseUrls);
  const defaultChannel = workspace.addChannel('general');

  return {
    env: {
      SLACK_API_URL: `http://${host}/api/`,
      SLACK_BOT_TOKEN: api.botToken,
      ...(options.http
        ? { SLACK_SIGNING_SECRET: options.http.signingSecret }
        : { SLACK_APP_TOKEN: api.appToken }),
    },
    botUserId: APP.userId,
    teamId: TEAM.id,
    channel: defaultChannel,
    calls: api.calls,
    violations: workspace.violations,
    pings: workspace.pings,
    workspace,
    addPerson: ({ name, kind = 'member' }) =>
      new Person(workspace.addUser(name, kind), { workspace, events, interactions, defaultChannel }),
    addChannel: (name) => workspace.addChannel(name),
    connected: () => transport.connected(),
    failNext: (method, fault) => api.failNext(method, fault),
    dropSocket: () => sockets.drop(),
    redeliver: ({ channel, ts }) => events.redeliver(workspace.message(channel, ts)),
    revokeTokens() {
      api.revoked = true;
    },
    advanceClock(milliseconds) {
      workspace.clockOffset += milliseconds;
    },
    close() {
      events.close();
      for (const each of new Set([transport, sockets])) each.close();
      return listener.close();
    },
  };
}
