import type { z } from 'zod';
import { ConfigError } from './config-error.js';

/** `value` as `schema` reads it, or an error for the first part that does not fit, without its value. */
export function checkShape<Schema extends z.ZodType>(
  schema: Schema,
  value: unknown,
  place: string,
): z.output<Schema> {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const issue = result.error.issues[0] as z.core.$ZodIssue;
  // A malformed key may be a whole pasted header, token and all.
  const path = issue.code === 'invalid_key' ? issue.path.slice(0, -1) : issue.path;
  throw new ConfigError(`${[place, ...path].filter((part) => part !== '').join('.')} ${issue.message}.`);
}
