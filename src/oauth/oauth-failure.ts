export type OAuthFailureCode =
  | 'unreachable'
  | 'not-mcp'
  | 'unsafe-endpoint'
  | 'resource-mismatch'
  | 'issuer-mismatch'
  | 'no-metadata'
  | 'pkce-unsupported'
  | 'no-registration'
  | 'registration-refused'
  | 'client-rejected'
  | 'state-mismatch'
  | 'iss-mismatch'
  | 'bare-code-refused'
  | 'authorization-refused'
  | 'malformed-callback'
  | 'code-rejected'
  | 'malformed-reply'
  | 'token-rejected';

/**
 * The message is plain text for the person signing in: the cause, and who can fix it.
 * There is no `cause`, since the errors of OAuth libraries carry whole replies, tokens included.
 */
export class OAuthFailure extends Error {
  override readonly name = 'OAuthFailure';

  constructor(
    readonly code: OAuthFailureCode,
    message: string,
  ) {
    super(message);
  }
}
