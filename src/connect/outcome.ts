import type { Problem } from './connect-error.js';
import { FLOW_MINUTES, type Flow } from './flows.js';

/** How a sign-in ended. `code` is the cause, and `message` says it to the person. */
export interface Outcome extends Problem {
  result: 'connected' | 'failed' | 'cancelled' | 'expired';
}

export function connected({ server }: Flow): Outcome {
  return { result: 'connected', code: 'ok', message: `Connected to ${server}.` };
}

const CANCELLATIONS = {
  cancelled: 'You cancelled this sign-in. Nothing was changed.',
  replaced: 'A newer sign-in replaced this one.',
  released: 'This sign-in ended with the 1on1. Nothing was changed.',
  removed: 'This sign-in ended because the connection was removed.',
};

export type Cancellation = keyof typeof CANCELLATIONS;

export function cancelled(code: Cancellation): Outcome {
  return { result: 'cancelled', code, message: CANCELLATIONS[code] };
}

export function expired({ handshake }: Flow): Outcome {
  const message =
    `The sign-in link expired after ${FLOW_MINUTES} minutes. Connect again for a new one. If the provider never ` +
    `sent you back, an admin there may need to allow the redirect URI ${handshake.redirectUri}`;
  return { result: 'expired', code: 'expired', message };
}

export const INTERRUPTED: Outcome = {
  result: 'failed',
  code: 'interrupted',
  message: 'slaude restarted while finishing this sign-in, so it may not have been saved. Connect again.',
};
