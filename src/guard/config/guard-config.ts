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
  database: string;
  /** Header names are in lower case. */
  upstream: { url: string; headers: Record<string, string> };
  signIn: { issuer: string; clientId: string; clientSecret: string; requiredClaims: Record<string, string> };
  teams: Team[];
}

export const DEFAULT_REQUESTS_PER_MINUTE = 600;
