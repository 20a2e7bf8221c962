/**
 * Where a server's protected resource metadata may be: most specific first (RFC 9728 §3.1), then below its own
 * path, which is all that a server mounted behind a gateway can serve.
 */
export function resourceMetadataUrls(serverUrl: string): string[] {
  const { origin, pathname, search } = new URL(serverUrl);
  const wellKnown = '/.well-known/oauth-protected-resource';
  const root = origin + wellKnown;
  const path = pathname.replace(/\/$/, '');
  const mounted = [path, path.replace(/\/[^/]*$/, '')].map((prefix) => origin + prefix + wellKnown);
  return [...new Set([root + path + search, root + path, root + (path && pathname), root, ...mounted])];
}

/**
 * Where an authorization server's metadata may be: MCP's order, then the appended form that Okta uses, and
 * last the root, for a server that is named with a path and publishes as if it had none.
 */
export function issuerMetadataUrls(issuer: string): string[] {
  const { origin, pathname } = new URL(issuer);
  const path = pathname.replace(/\/$/, '');
  return [
    ...new Set([
      `${origin}/.well-known/oauth-authorization-server${path}`,
      `${origin}/.well-known/openid-configuration${path}`,
      `${origin}${path}/.well-known/openid-configuration`,
      `${origin}${path}/.well-known/oauth-authorization-server`,
      `${origin}/.well-known/oauth-authorization-server`,
      `${origin}/.well-known/openid-configuration`,
    ]),
  ];
}
