import type { RemoteServer } from '../config/server.js';
import { assertPkce } from './assert-pkce.js';
import type { Discovery } from './discover.js';
import { isSameIssuer } from './issuer-metadata.js';
import type { OAuthClient } from './oauth-client.js';
import { OAuthFailure } from './oauth-failure.js';
import { shown } from './wording.js';

/** The client to use without registering: the operator's, else slaude's client ID metadata document. */
export function knownClient(
  server: RemoteServer,
  discovery: Discovery,
  options: { metadataUrl?: string; boundIssuer?: string },
): OAuthClient | undefined {
  const { clientId, clientSecret, issuer = options.boundIssuer } = server.oauth;
  if (clientId && !clientSecret) return { source: 'configured', clientId };
  if (clientId) {
    if (!issuer || isSameIssuer(issuer, discovery.issuer))
      return { source: 'configured', clientId, clientSecret };
    throw new OAuthFailure(
      'issuer-mismatch',
      `This server's client secret belongs to the issuer ${shown(issuer)}, but the server now signs in at ${shown(discovery.issuer)}, so the secret was not sent. If the move is expected, whoever runs slaude can set oauth.issuer in .mcp.json, with a client registered there.`,
    );
  }
  if (!options.metadataUrl || !discovery.metadata.client_id_metadata_document_supported) return undefined;
  assertPkce(discovery.metadata);
  return { source: 'metadata-document', clientId: options.metadataUrl };
}
