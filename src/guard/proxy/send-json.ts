import type { OutgoingHttpHeaders, ServerResponse } from 'node:http';

/** Lets a client that runs in a web page read every answer. No cookie counts here, only a bearer token. */
export const CORS_HEADERS = { 'access-control-allow-origin': '*', 'access-control-expose-headers': '*' };

export function sendJson(
  response: ServerResponse,
  status: number,
  body: object,
  headers?: OutgoingHttpHeaders,
): void {
  response.writeHead(status, { ...CORS_HEADERS, ...headers, 'content-type': 'application/json' });
  response.end(JSON.stringify(body));
}

export function sendRpcError(response: ServerResponse, status: number, code: number, message: string): void {
  sendJson(response, status, { jsonrpc: '2.0', id: null, error: { code, message } });
}
