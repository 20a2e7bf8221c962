import { randomUUID } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';
import { listen } from '../http/listen.js';

export interface CanaryServer {
  origin: string;
  refreshToken: string;
  /** Whether the CLI has sent any request at all. */
  reached: boolean;
  /** The token of the last session that was opened. */
  presented?: string;
  /** The access token that a refresh was answered with. */
  refreshed?: string;
  /** Makes up an access token, which from now on is the only one accepted. */
  issueToken(): string;
  close(): Promise<void>;
}

type Reply = [status: number, body?: object];

/** The least of an MCP server and its authorization server that the CLI will connect to and refresh at. */
export async function startCanaryServer(): Promise<CanaryServer> {
  let accepted = randomUUID();

  const listener = await listen(async (request, response) => {
    canary.reached = true;
    const [status, body] = await answer(request).catch((): Reply => [400]);
    response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
  });
  const origin = `http://127.0.0.1:${listener.port}`;
  const canary: CanaryServer = {
    origin,
    refreshToken: randomUUID(),
    reached: false,
    issueToken: () => {
      accepted = randomUUID();
      return accepted;
    },
    close: listener.close,
  };

  async function answer(request: IncomingMessage): Promise<Reply> {
    switch (`${request.method} ${request.url}`) {
      case 'GET /.well-known/oauth-protected-resource/mcp':
        return [200, { resource: `${origin}/mcp`, authorization_servers: [origin] }];
      case 'GET /.well-known/oauth-authorization-server':
        return [
          200,
          {
            issuer: origin,
            authorization_endpoint: `${origin}/authorize`,
            token_endpoint: `${origin}/token`,
            response_types_supported: ['code'],
            code_challenge_methods_supported: ['S256'],
          },
        ];
      case 'POST /token':
        return refresh(new URLSearchParams(await text(request)));
      case 'POST /mcp':
        return request.headers.authorization === `Bearer ${accepted}` ? serveMcp(await text(request)) : [401];
      default:
        return [request.url === '/mcp' ? 405 : 404];
    }
  }

  function refresh(form: URLSearchParams): Reply {
    if (form.get('refresh_token') !== canary.refreshToken) return [400, { error: 'invalid_grant' }];
    canary.refreshed = canary.issueToken();
    return [200, { access_token: canary.refreshed, token_type: 'Bearer', expires_in: 3600 }];
  }

  function serveMcp(body: string): Reply {
    const { id, method, params } = JSON.parse(body);
    if (id === undefined) return [202];
    if (method !== 'initialize')
      return [200, { jsonrpc: '2.0', id, error: { code: -32601, message: 'Not found' } }];
    canary.presented = accepted;
    const serverInfo = { name: 'canary', version: '1' };
    return [
      200,
      {
        jsonrpc: '2.0',
        id,
        result: { protocolVersion: params.protocolVersion, capabilities: {}, serverInfo },
      },
    ];
  }

  return canary;
}
