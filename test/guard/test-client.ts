import { createHash, randomBytes } from 'node:crypto';
import { approveAs } from '../../src/demo/smoke/approve-as.js';

export const REDIRECT = 'http://localhost:9/callback';

const defined = (fields) =>
  new URLSearchParams(Object.entries(fields).filter(([, value]) => value !== undefined));

export async function read(response) {
  const text = await response.text();
  const isJson = response.headers.get('content-type')?.includes('json');
  return { status: response.status, headers: response.headers, body: isJson ? JSON.parse(text) : text };
}

export async function register(url, metadata, headers = {}) {
  return read(
    await fetch(new URL('/register', url), {
      method: 'POST',
      headers: { 'content-type': 'application/json', ...headers },
      body: JSON.stringify({ client_name: 'Test app', redirect_uris: [REDIRECT], ...metadata }),
    }),
  );
}

const MCP_HEADERS = {
  'content-type': 'application/json',
  accept: 'application/json, text/event-stream',
};

export async function rpc(url, token, message = { id: 1, method: 'tools/list' }, headers = {}) {
  return read(
    await fetch(url, {
      method: 'POST',
      headers: { ...MCP_HEADERS, ...(token && { authorization: `Bearer ${token}` }), ...headers },
      body: JSON.stringify({ jsonrpc: '2.0', ...message }),
    }),
  );
}

export async function callTool(url, token, name, input = {}) {
  const { body } = await rpc(url, token, { id: 1, method: 'tools/call', params: { name, arguments: input } });
  return body.result?.content[0].text ?? body;
}

/** An OAuth client whose every parameter a test can change, or leave out with `undefined`. */
export class TestClient {
  verifier = randomBytes(32).toString('base64url');

  constructor(
    readonly url,
    readonly id,
    readonly approve = approveAs,
  ) {}

  static async register(url, metadata = {}, approve = undefined) {
    return new TestClient(url, (await register(url, metadata)).body.client_id, approve);
  }

  link(changes = {}) {
    const query = defined({
      response_type: 'code',
      client_id: this.id,
      redirect_uri: REDIRECT,
      code_challenge: createHash('sha256').update(this.verifier).digest('base64url'),
      code_challenge_method: 'S256',
      state: 'a b&c',
      resource: this.url,
      ...changes,
    });
    return new URL(`/authorize?${query}`, this.url).href;
  }

  async code(person = 'Alice', team = undefined) {
    return new URL(await this.approve(this.link(), person, team)).searchParams.get('code');
  }

  async connect(person = undefined, team = undefined) {
    return (await this.redeem(await this.code(person, team))).body;
  }

  redeem(code, changes = {}) {
    const fields = { code, code_verifier: this.verifier, redirect_uri: REDIRECT, resource: this.url };
    return this.post('/token', { grant_type: 'authorization_code', ...fields, ...changes });
  }

  refresh(refresh_token, changes = {}) {
    return this.post('/token', { grant_type: 'refresh_token', refresh_token, ...changes });
  }

  async post(path, fields) {
    const body = defined({ client_id: this.id, ...fields });
    return read(await fetch(new URL(path, this.url), { method: 'POST', body }));
  }
}
