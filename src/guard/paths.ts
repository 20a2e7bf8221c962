/** Everything the guard serves besides the MCP endpoint, whose path the operator chooses. */
export const PATHS = {
  resourceMetadata: '/.well-known/oauth-protected-resource',
  serverMetadata: '/.well-known/oauth-authorization-server',
  keys: '/.well-known/jwks.json',
  authorize: '/authorize',
  token: '/token',
  register: '/register',
  revoke: '/revoke',
  code: '/code',
  grants: '/grants',
  signIn: '/sign-in',
  signedIn: '/sign-in/callback',
  health: '/healthz',
} as const;
