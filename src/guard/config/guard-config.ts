import type { Team } from '../roster.js';

/** `guard.json`, with its variables expanded and its defaults filled in. */
export interface GuardConfig {
  name: string;
  /** The MCP endpoint as clients reach it. */
  publicUrl: string;
  hostAliases: string[];
  listen: { host: string; port: number };
  /** How many reverse proxies stand in front, each adding to `X-Forwarded-For`. */
  proxyHops: number;
  /** For each address, at each of the registration, token and revocation endpoints. */
  requestsPerMinute: number;
  /** Whether clients are invited to name a metadata document, which takes a way out to the internet. */
  clientDocuments: boolean;
  database: string;
  /** Header names are in lower case. */
  upstream: { url: string; headers: Record<string, string> };
  signIn: { issuer: string; clientId: string; clientSecret: string; requiredClaims: Record<string, string> };
  teams: Team[];
}

/** The part that managing grants needs, so that the operator's shell need not hold the secrets. */
export type GrantSettings = Pick<GuardConfig, 'database' | 'teams'>;

export const DEFAULT_REQUESTS_PER_MINUTE = 600;
