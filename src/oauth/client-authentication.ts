import { type ClientAuth, ClientSecretPost, None } from 'oauth4webapi';
import type { IssuerMetadata } from './issuer-metadata.js';
import type { SecretMethod } from './oauth-client.js';

/** Basic is the default of RFC 8414 §2, and what the CLI refreshes with wherever it is listed. */
export function chooseSecretMethod({
  token_endpoint_auth_methods_supported: methods,
}: IssuerMetadata): SecretMethod {
  return !methods || methods.includes('client_secret_basic') ? 'client_secret_basic' : 'client_secret_post';
}

export function clientAuthentication(secret: string | undefined, method: SecretMethod): ClientAuth {
  if (!secret) return None();
  if (method === 'client_secret_post') return ClientSecretPost(secret);
  return (_as, client, _body, headers) => {
    const user = escapeForBasic(client.client_id).replaceAll(':', '%3A');
    headers.set('authorization', `Basic ${btoa(`${user}:${escapeForBasic(secret)}`)}`);
  };
}

/**
 * RFC 6749 §2.3.1 has these form-encoded, but many servers never decode them. Escaping only what decoding
 * would change suits both kinds.
 */
function escapeForBasic(text: string): string {
  return text.replace(/[%+]|[^\x21-\x7e]/gu, encodeURIComponent);
}
