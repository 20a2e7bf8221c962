import { OAuthError } from '@modelcontextprotocol/sdk/server/auth/errors.js';
import express, { type ErrorRequestHandler, type Request, Router } from 'express';
import { sendPage } from '../http/page.js';
import type { Context } from './context.js';
import { grantsRoutes } from './grants-routes.js';
import { limitRequests, MAX_BODY_BYTES } from './limit-requests.js';
import { authorizeRoutes } from './oauth/authorize-routes.js';
import type { ClientFinder } from './oauth/client-finder.js';
import { Refusal } from './pages/refusal.js';
import { BrowserSessions } from './sign-in/browser-sessions.js';
import { type SignInProvider, signInRoutes } from './sign-in/sign-in-routes.js';

/** Connecting once takes a browser this many requests. */
const REQUESTS_PER_VISIT = 5;

interface Options {
  signIn: SignInProvider;
  findClient: ClientFinder;
  requestsPerMinute: number;
}

/** Everything a person sees, with the checks and the error pages that all of it shares. */
export function browserRoutes(context: Context, { signIn, findClient, requestsPerMinute }: Options): Router {
  const sessions = new BrowserSessions(context);
  const parseForm = express.urlencoded({ limit: MAX_BODY_BYTES, inflate: false });

  const showError: ErrorRequestHandler = (err, _request, response, _next) => {
    let refusal: Refusal;
    if (err instanceof Refusal) {
      refusal = err;
    } else if (err instanceof OAuthError) {
      const advice = 'Nothing was shared. Go back to the app and connect again.';
      refusal = new Refusal(400, 'This link does not work', advice, `${err.errorCode}: ${err.message}`);
    } else {
      context.log.error({ err }, 'request failed');
      refusal = new Refusal(
        500,
        'Something went wrong',
        'Try again. If it keeps happening, tell your administrator.',
      );
    }
    sendPage(response, refusal.status, refusal.page);
  };

  return Router().use(
    limitRequests(requestsPerMinute * REQUESTS_PER_VISIT, (response) =>
      sendPage(response, 429, new Refusal(429, 'Too many requests', 'Wait a minute, then try again.').page),
    ),
    (request: Request, response: express.Response, next: express.NextFunction) => {
      response.set('cache-control', 'no-store');
      if (request.method !== 'POST') return next();
      if (!isSameOrigin(request, context.resource.origin)) {
        throw new Refusal(
          403,
          'That came from another site',
          'Nothing was changed. Start again from the app.',
        );
      }
      parseForm(request, response, (failure?: { status: number }) =>
        next(failure && new Refusal(failure.status, 'That form could not be read', 'Go back and try again.')),
      );
    },
    signInRoutes(context, sessions, signIn),
    authorizeRoutes(context, sessions, findClient),
    grantsRoutes(context, sessions),
    () => {
      throw new Refusal(404, 'There is no such page', `Apps connect to ${context.resource.url}.`);
    },
    showError,
  );
}

/** Our pages send no referrer, which makes browsers say `Origin: null`. So do sandboxed frames elsewhere. */
function isSameOrigin({ headers }: Request, origin: string): boolean {
  return (
    headers.origin === origin || (headers.origin === 'null' && headers['sec-fetch-site'] === 'same-origin')
  );
}
