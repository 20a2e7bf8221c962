import { isLoopbackUrl } from '../http/address-kind.js';

/** How slaude describes itself (RFC 7591 §2): always under its own name. */
export function clientMetadata(redirectUris: string[]): Record<string, unknown> {
  return {
    client_name: 'slaude',
    redirect_uris: redirectUris,
    application_type: redirectUris.some((uri) => isLoopbackUrl(new URL(uri))) ? 'native' : 'web',
    grant_types: ['authorization_code', 'refresh_token'],
    response_types: ['code'],
  };
}
