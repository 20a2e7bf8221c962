import { clientMetadata } from './client-metadata.js';

/** The document to publish at `url`, which then serves as slaude's client ID. */
export function clientMetadataDocument(url: string, redirectUris: string[]): object {
  return { client_id: url, ...clientMetadata(redirectUris), token_endpoint_auth_method: 'none' };
}
