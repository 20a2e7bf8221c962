import type { Team } from '../roster.js';

/** `guard.json`, with its variables expanded and its defaults filled in. */
export interface GuardConfig {
  /** What people call the guarded server. */
  name: string;
  /** The MCP endpoint as clients reach it. */
  publicUrl: string;
  hostAliases: string[];
  listen: { host: string; port: number };
  /** How many reverse proxies stand in front, each adding to `X-Forwarded-For`. */
  proxyHops: number;
  /** For each address, at each of the registration, token and revocation endpoints. */
  requestsPerMinute: number;
  /** Whether clients may name a metadata document, which takes a way out to the internet. */
  clientDocuments: boolean;
  /** How long after its approval a grant ends, however often it is refreshed. */
  grantDays: number;
  database: string;
  /** Header names are in lower case. */
  upstream: { url: string; headers: Record<string, string> };
  signIn: {
    issuer: string;
    clientId: string;
    clientSecret: string;
    requiredClaims: Record<string, string>;
    /** Only administrators set addresses at the provider, so they count without `email_verified`. */
    trustAddresses: boolean;
  };
  teams: Team[];
}

/** The part that managing grants needs, so that the operator's shell need not hold the secrets. */
export type GrantSettings = Pick<GuardConfig, 'database' | 'teams'>;

export const DEFAULT_REQUESTS_PER_MINUTE = 600;
export const DEFAULT_GRANT_DAYS = 30;
