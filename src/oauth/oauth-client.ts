export type SecretMethod = 'client_secret_basic' | 'client_secret_post';

export interface OAuthClient {
  source: 'configured' | 'metadata-document' | 'registered';
  clientId: string;
  clientSecret?: string;
  /** How the registration said to send the secret. */
  secretMethod?: SecretMethod;
  /** When the secret expires, in epoch milliseconds. */
  expiresAt?: number;
}
