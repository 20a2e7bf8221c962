export interface Challenge {
  /** In the order given; some servers give more than one. */
  resourceMetadataUrls: string[];
  scope?: string;
  error?: string;
}

// A name starts only at a word's start, and an unclosed quote runs to the end, which keeps this linear.
const PARAMETER = /(?<![\w-])([\w-]+)\s*=\s*(?:"((?:\\.|[^"\\])*)"?|'([^']*)'?|([^\s,;"]*))/gs;

/**
 * Reads `WWW-Authenticate` (RFC 6750 §3, RFC 9728 §5.1) as servers really write it: the scheme, commas and
 * quotes may be missing or wrong. Nothing here is trusted; discovery checks whatever it leads to.
 */
export function parseChallenge(header: string | null): Challenge {
  const challenge: Challenge = { resourceMetadataUrls: [] };
  for (const [, name = '', quoted, singleQuoted, bare] of (header ?? '').matchAll(PARAMETER)) {
    const value = (quoted?.replace(/\\(.)/gs, '$1') ?? singleQuoted ?? bare)?.trim();
    if (!value) continue;
    const key = name.toLowerCase();
    if (key === 'resource_metadata') challenge.resourceMetadataUrls.push(value);
    else if (key === 'scope' || key === 'error') challenge[key] ??= value;
  }
  return challenge;
}
