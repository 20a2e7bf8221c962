import { generateKeyPairSync, randomUUID } from 'node:crypto';
import Provider from 'oidc-provider';
import { listen } from '../../src/http/listen.js';

/**
 * A real OpenID provider and authorization server on loopback. Any account name signs in, with no password.
 *
 * Options: `clients` (registered in advance), `accounts` (claims by account name, in place of a verified
 * `<name>@example.com`), `scopes` (of the resource server), `accessTokenSeconds`, and `configuration`
 * (anything else that oidc-provider takes). Access tokens are opaque: see `provider.AccessToken.find`.
 */
export async function startOidcProvider(options = {}) {
  const { clients = [], accounts = {}, scopes = ['mcp'], accessTokenSeconds = 3600, configuration } = options;
  const { server, port, close } = await listen(() => {});
  const issuer = `http://127.0.0.1:${port}`;
  const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });

  const provider = new Provider(issuer, {
    clients,
    jwks: { keys: [privateKey.export({ format: 'jwk' })] },
    cookies: { keys: [randomUUID()] },
    scopes: ['openid', 'offline_access', ...scopes],
    claims: { email: ['email', 'email_verified'], profile: ['name', 'hd'] },
    findAccount: (_context, sub) => ({
      accountId: sub,
      claims: () => ({ name: sub, email: `${sub}@example.com`, email_verified: true, ...accounts[sub], sub }),
    }),
    issueRefreshToken: (_context, client) => client.grantTypeAllowed('refresh_token'),
    rotateRefreshToken: true,
    expiresWithSession: () => false,
    clientBasedCORS: () => false,
    renderError(context, error) {
      context.body = error;
    },
    ttl: {
      AccessToken: accessTokenSeconds,
      ...Object.fromEntries(
        ['Grant', 'IdToken', 'Interaction', 'RefreshToken', 'Session'].map((kind) => [kind, 86_400]),
      ),
    },
    ...configuration,
    features: {
      devInteractions: { enabled: false },
      registration: { enabled: true },
      revocation: {
        enabled: true,
        allowedPolicy: (_context, client, token) => token.clientId === client.clientId,
      },
      resourceIndicators: {
        enabled: true,
        useGrantedResource: () => true,
        getResourceServerInfo: (_context, audience) => ({
          audience,
          scope: scopes.join(' '),
          accessTokenTTL: accessTokenSeconds,
        }),
      },
      ...configuration?.features,
    },
  });

  server.on('request', (request, response) => {
    if (!request.url.startsWith('/interaction/')) return provider.callback()(request, response);
    interact(provider, request, response).catch((error) => response.writeHead(400).end(String(error)));
  });

  return { issuer, provider, close, signIn: (url, account) => signIn(issuer, url, account) };
}

/** One page for both login and consent: naming an account signs it in and grants all that was asked. */
async function interact(provider, request, response) {
  const { params } = await provider.interactionDetails(request, response);
  const accountId = new URL(request.url, provider.issuer).searchParams.get('account');
  if (!accountId) {
    response.writeHead(200, { 'content-type': 'text/html' });
    response.end('<form><label>Account <input name="account"></label><button>Sign in</button></form>');
    return;
  }
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  if (params.scope) {
    grant.addOIDCScope(params.scope);
    for (const resource of [params.resource ?? []].flat()) grant.addResourceScope(resource, params.scope);
  }
  const result = { login: { accountId }, consent: { grantId: await grant.save() } };
  await provider.interactionFinished(request, response, result);
}

/** Plays a fresh browser, and returns the first address that is not the provider's, unvisited. */
async function signIn(issuer, authorizationUrl, account) {
  const cookies = new Map();
  let url = new URL(authorizationUrl);
  while (url.origin === issuer) {
    if (url.pathname.startsWith('/interaction/')) url.searchParams.set('account', account);
    const cookie = [...cookies.values()].join('; ');
    const response = await fetch(url, { redirect: 'manual', headers: { cookie } });
    for (const line of response.headers.getSetCookie()) cookies.set(line.split('=')[0], line.split(';')[0]);
    const body = await response.text();
    const location = response.headers.get('location');
    if (!location) throw new Error(`The provider answered ${response.status}: ${body}`);
    url = new URL(location, url);
  }
  return url.href;
}
