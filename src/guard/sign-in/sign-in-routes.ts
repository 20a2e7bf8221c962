import { Router } from 'express';
import type { Context } from '../context.js';
import { MAX_LINK_LENGTH } from '../limit-requests.js';
import { Refusal } from '../pages/refusal.js';
import { PATHS } from '../paths.js';
import type { Person } from '../roster.js';
import { newSecret } from '../store/secret.js';
import type { BrowserSessions } from './browser-sessions.js';

interface Attempt {
  state: string;
  nonce: string;
  verifier: string;
  redirectUri: string;
}

/** Whoever can say who a person is. Both methods throw a `Refusal` for the person to read. */
export interface SignInProvider {
  /** The address to send the browser to. */
  start(attempt: Attempt, chooseAccount: boolean): Promise<string>;
  finish(attempt: Attempt, answer: URLSearchParams): Promise<Person>;
}

export function signInRoutes(
  { resource, store }: Context,
  sessions: BrowserSessions,
  provider: SignInProvider,
): Router {
  const redirectUri = resource.origin + PATHS.signedIn;
  return Router()
    .get(PATHS.signIn, async (request, response) => {
      const query = new URL(request.url, resource.origin).searchParams;
      const wanted = query.get('returnTo') ?? '';
      const isOurs = wanted.startsWith(`${PATHS.authorize}?`) && wanted.length <= MAX_LINK_LENGTH;
      const returnTo = isOurs ? wanted : PATHS.grants;
      const secrets = { nonce: newSecret(), verifier: newSecret() };
      const state = store.signIns.issue({ ...secrets, returnTo, browser: sessions.mark(request, response) });
      response.redirect(303, await provider.start({ ...secrets, state, redirectUri }, query.has('switch')));
    })
    .get(PATHS.signedIn, async (request, response) => {
      const answer = new URL(request.url, resource.origin).searchParams;
      const state = answer.get('state') ?? '';
      const pending = store.signIns.consume(state);
      // Without the mark, a link could sign its reader in as whoever sent it.
      if (!pending || !sessions.hasMark(request, pending.browser)) {
        throw new Refusal(
          400,
          'This sign-in has expired',
          'It took too long, was already used, or began in another browser. Open the link from your app again.',
        );
      }
      await sessions.begin(response, await provider.finish({ ...pending, state, redirectUri }, answer));
      response.redirect(303, resource.origin + pending.returnTo);
    });
}
