export const OPERATOR = 'Whoever runs slaude';
export const PROVIDER_MUST_FIX = "Only the server's owner can fix this.";

const MAX_SHOWN = 200;

/** A provider's URL or name, made fit for a message: short, on one line, and without query or password. */
export function shown(value: string): string {
  const text = value
    .slice(0, MAX_SHOWN)
    .replace(/[?#].*/s, '')
    .replace(/\/\/[^/]*@/, '//')
    .replace(/[^\x20-\x7e]|["<>`]/g, '?');
  return `"${text}${value.length > MAX_SHOWN ? '…' : ''}"`;
}

/** " (invalid_grant)", or nothing if the value is not plainly an error code and so might hold a secret. */
export function errorNote(error: unknown): string {
  return typeof error === 'string' && /^[a-z][a-z_. -]{0,59}\d{0,4}$/i.test(error) ? ` (${error})` : '';
}
