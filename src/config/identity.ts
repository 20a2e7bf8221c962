/** Whose credentials something runs with: a person's Slack user id, or `SHARED` for the bot's own. */
export type Identity = string;

export const SHARED: Identity = 'shared';

export function isUserId(text: string): boolean {
  return /^[UW][A-Z0-9_]{1,30}$/.test(text);
}
