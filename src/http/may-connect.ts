import type { AddressKind } from './address-kind.js';

interface Connection {
  to: AddressKind;
  encrypted: boolean;
  /** The operator's server is at a private or loopback address. */
  serverIsInternal: boolean;
  /** The connection is to that server's own host. */
  toServerHost: boolean;
  /** It is to the host of the authorization server that the operator pinned. */
  toPinnedHost?: boolean;
}

export function mayConnect({
  to,
  encrypted,
  serverIsInternal,
  toServerHost,
  toPinnedHost = false,
}: Connection): boolean {
  switch (to) {
    case 'public':
      // Otherwise a public server could earn trust with one private DNS answer, then reply from outside.
      return encrypted && !(serverIsInternal && toServerHost);
    case 'private':
      return encrypted && (serverIsInternal || toPinnedHost);
    case 'loopback':
      return serverIsInternal;
    case 'reserved':
      return false;
  }
}
