/**
 * The most specific of a server's `resource` values that covers its URL: the same origin and a path prefix.
 * It is returned as written, since authorization servers compare it byte for byte.
 */
export function coveringResource(resources: string[], serverUrl: string): string | undefined {
  const server = new URL(serverUrl);
  const asFolder = (url: URL): string => url.pathname.replace(/\/?$/, '/');
  return resources
    .filter((resource) => {
      const url = URL.parse(resource);
      return url?.origin === server.origin && asFolder(server).startsWith(asFolder(url));
    })
    .sort((a, b) => b.length - a.length)[0];
}
