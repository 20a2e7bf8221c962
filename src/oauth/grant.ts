import type { IssuerMetadata } from './issuer-metadata.js';

/** What a finished sign-in yields: the fields of the CLI's credential entry that the protocol decides. */
export interface Grant {
  accessToken: string;
  refreshToken?: string;
  /** Epoch milliseconds. Absent for a token that is not known to expire and cannot be refreshed. */
  expiresAt?: number;
  scope?: string;
  redirectUri: string;
  clientId: string;
  clientSecret?: string;
  issuer: string;
  /** Tells the CLI where to refresh, so that it does not ask the MCP server again. */
  discoveryState: {
    authorizationServerUrl: string;
    oauthMetadataFound: boolean;
    resourceMetadataUrl?: string;
    /** Only where the CLI would not find it, or would read another way to send the secret from it. */
    authorizationServerMetadata?: IssuerMetadata;
  };
}
