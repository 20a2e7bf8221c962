import { type Logger, pino } from 'pino';

export type { Logger };

const SLACK_TOKEN = /\b(?:xox[a-z]|xapp)-[\w-]+/g;
const URL_QUERY = /(\b(?:https?|wss?):\/\/[^\s"?#\\]*)[?#][^\s"\\]*/g;

/** JSON lines on stdout. Callers log names and codes; the rest is a net under what libraries say. */
export function createLogger(level = 'info'): Logger {
  return pino({
    level,
    base: undefined,
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (label) => ({ level: label }) },
    // Library errors carry whole requests and replies in `cause`, `data` and the like.
    serializers: { err: ({ name, code, message }) => ({ name, code, message }) },
    hooks: {
      streamWrite: (line) => line.replace(SLACK_TOKEN, '[redacted]').replace(URL_QUERY, '$1?[redacted]'),
    },
  });
}
