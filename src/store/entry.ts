/** One server's grant, as the CLI keeps it under `mcpOAuth`. See docs/store.md. */
export interface Entry {
  serverName: string;
  serverUrl: string;
  /** Empty in the stub that the CLI writes when a server wants a sign-in. */
  accessToken: string;
  refreshToken?: string;
  /** Epoch milliseconds. Past it, the CLI drops a token that it cannot refresh, so never invent one. */
  expiresAt?: number;
  scope?: string;
  clientId?: string;
  clientSecret?: string;
  redirectUri?: string;
  issuer?: string;
  /** Lets the CLI refresh without discovering the authorization server again. */
  discoveryState?: {
    authorizationServerUrl: string;
    oauthMetadataFound?: boolean;
    resourceMetadataUrl?: string;
    /** Only where the CLI would not find the metadata by itself, or would misread it. */
    authorizationServerMetadata?: object;
    authServerMetadataUrl?: string | null;
  };
  /** Written by the CLI after a 403 `insufficient_scope`: the scopes to ask for next. */
  stepUpScope?: string;
}

export function holdsToken(entry: Entry | undefined): entry is Entry {
  return Boolean(entry?.accessToken || entry?.refreshToken);
}
