import { createHash, randomBytes } from 'node:crypto';

/** In hex, so that a pasted code neither breaks at a hyphen nor passes for a command's option. */
export function newSecret(): string {
  return randomBytes(32).toString('hex');
}

/** What is stored in a secret's place. Also PKCE's S256 transformation (RFC 7636 §4.2). */
export function sha256(secret: string): string {
  return createHash('sha256').update(secret).digest('base64url');
}
