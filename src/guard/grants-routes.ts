import { Router } from 'express';
import { sendPage } from '../http/page.js';
import type { Context } from './context.js';
import { grantsPage } from './pages/grants-page.js';
import { Refusal } from './pages/refusal.js';
import { PATHS } from './paths.js';
import type { BrowserSessions } from './sign-in/browser-sessions.js';

/** Where a person sees, moves and revokes their own grants. */
export function grantsRoutes(context: Context, sessions: BrowserSessions): Router {
  const { store, roster, log } = context;
  return Router()
    .get('/', (_request, response) => response.redirect(303, PATHS.grants))
    .get(PATHS.grants, async (request, response) => {
      const person = await sessions.require(request, response, PATHS.grants);
      if (!person) return;
      sendPage(response, 200, grantsPage(context, person, store.grants.of(person), request.query.done));
    })
    .post(PATHS.grants, async (request, response) => {
      const person = await sessions.require(request, response, PATHS.grants);
      if (!person) return;
      const grant = store.grants.find(String(request.body?.grant));
      if (grant?.person.subject !== person.subject) {
        throw new Refusal(404, 'That app is not connected', 'It may already have been disconnected.');
      }

      const action = request.body.action === 'revoke' ? 'revoke' : 'move';
      if (action === 'revoke') {
        store.grants.revoke(grant.id);
        log.info({ grant: grant.id, reason: 'The person revoked it.' }, 'grant revoked');
      } else {
        const team = roster.membership(grant.person, request.body.team);
        if (!team) throw Refusal.notInTeam();
        store.grants.move(grant.id, team.id);
        log.info({ grant: grant.id, team: team.id }, 'grant moved');
      }
      response.redirect(303, `${PATHS.grants}?done=${action}`);
    });
}
