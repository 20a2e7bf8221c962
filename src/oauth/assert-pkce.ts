import type { IssuerMetadata } from './issuer-metadata.js';
import { OAuthFailure } from './oauth-failure.js';
import { OPERATOR, PROVIDER_MUST_FIX } from './wording.js';

export function assertPkce({ code_challenge_methods_supported: methods }: IssuerMetadata): void {
  if (methods?.includes('S256')) return;
  throw new OAuthFailure(
    'pkce-unsupported',
    methods
      ? `The sign-in service does not support PKCE with S256, which keeps a stolen sign-in code from being used. ${PROVIDER_MUST_FIX}`
      : `The sign-in service does not say that it supports PKCE, which keeps a stolen sign-in code from being used. ${OPERATOR} can vouch for it by registering a client there and setting oauth.clientId in .mcp.json.`,
  );
}
