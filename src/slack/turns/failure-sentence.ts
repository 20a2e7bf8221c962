import { TurnFailure, type TurnFailureCode } from '../../agent/turn.js';
import { explain } from '../../connect/connect-error.js';

const CREDENTIALS = 'The model refused slaude’s credentials, which whoever runs slaude needs to check.';
const BUSY = 'The model is too busy right now, so please ask again in a minute.';

const SENTENCES: Partial<Record<TurnFailureCode, string>> = {
  authentication_failed: CREDENTIALS,
  oauth_org_not_allowed: CREDENTIALS,
  cloud_credential_error: CREDENTIALS,
  billing_error: 'The model account has a billing problem, which whoever runs slaude needs to fix.',
  model_not_found: 'The model was not found, so whoever runs slaude needs to check SLAUDE_MODEL.',
  rate_limit: BUSY,
  overloaded: BUSY,
  too_long: 'This conversation has grown too long for the model, so please start a new thread.',
  cli_stopped: 'Claude stopped unexpectedly, so please send that again.',
};

export function failureSentence(error: unknown): string {
  if (!(error instanceof TurnFailure)) return explain(error).message;
  return SENTENCES[error.code] ?? 'The model could not answer just now, so please try again.';
}
