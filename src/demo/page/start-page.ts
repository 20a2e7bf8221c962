import { fileURLToPath } from 'node:url';
import express, { type NextFunction, type Request, type Response } from 'express';
import { z } from 'zod';
import { listen } from '../../http/listen.js';
import type { LocalSlack } from '../slack/local-slack.js';
import type { Person } from '../slack/person.js';
import type { SeenMessage } from '../slack/seen.js';
import type { Place } from '../slack/workspace.js';
import { renderFrame } from './render-frame.js';
import { renderScreen } from './render-screen.js';

const REDRAW_AFTER = 20;
const POLICY =
  "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

const position = z.object({ person: z.string(), tab: z.string(), thread: z.string().default('') });

const action = z.discriminatedUnion('do', [
  z.object({ do: z.literal('say'), text: z.string().min(1).max(40_000) }),
  z.object({ do: z.literal('press'), source: z.string(), block: z.string(), action: z.string() }),
  z.object({ do: z.literal('shortcut'), source: z.string() }),
  z.object({ do: z.literal('submit'), text: z.string() }),
  z.object({ do: z.literal('close') }),
  z.object({ do: z.literal('home') }),
]);

interface Options {
  people: Person[];
  /** Whether the model is the real one. */
  live: boolean;
  port: number;
}

/** A Slack client for the local Slack, on loopback, in which the visitor can be any of `people`. */
export async function startPage(
  slack: LocalSlack,
  { people, live, port }: Options,
): Promise<{ url: string; close(): Promise<void> }> {
  const { workspace } = slack;

  function locate(request: Request): { person: Person; place: Place } {
    const { person: name, tab, thread } = position.parse(request.query);
    const person = people.find((each) => each.name === name);
    if (!person) throw new Error(`Nobody here is called ${name}.`);
    return { person, place: workspace.place(tab === 'channel' ? slack.channel : person.dm, thread) };
  }

  const app = express().disable('x-powered-by').use(onlyFromThisPage);
  app.get('/', (_, response) => response.send(renderFrame(people, live).markup));
  app.use(express.static(fileURLToPath(new URL('assets', import.meta.url))));

  app.get('/screen', (request, response) => {
    const { person, place } = locate(request);
    let timer: NodeJS.Timeout | undefined;
    const draw = (): void => {
      timer = undefined;
      response.write(`data: ${JSON.stringify(renderScreen(workspace, person, place))}\n\n`);
    };
    const redraw = (): void => {
      timer ??= setTimeout(draw, REDRAW_AFTER);
    };
    response.type('text/event-stream');
    draw();
    workspace.changes.on('any', redraw);
    response.on('close', () => {
      clearTimeout(timer);
      workspace.changes.off('any', redraw);
    });
  });

  app.post('/act', express.json({ limit: '200kb' }), async (request, response) => {
    const { person, place } = locate(request);
    await act(person, place, action.parse(request.body));
    response.status(204).end();
  });

  app.use((error: Error, _request: Request, response: Response, _next: NextFunction) => {
    response
      .status(400)
      .type('text')
      .send(error instanceof z.ZodError ? z.prettifyError(error) : error.message);
  });

  const listener = await listen(app, port);
  return { url: `http://localhost:${listener.port}/`, close: listener.close };
}

async function act(person: Person, place: Place, wish: z.infer<typeof action>): Promise<unknown> {
  const findMessage = (ts: string): SeenMessage | undefined =>
    [...person.sees({ channel: place.channel }), ...person.sees(place)].find((seen) => seen.ts === ts);
  switch (wish.do) {
    case 'say':
      return person.say(wish.text, place);
    case 'submit':
      return person.submit(wish.text);
    case 'close':
      return person.closeModal();
    case 'home':
      return person.openHome();
    case 'shortcut':
      return person.shortcut(findMessage(wish.source) ?? gone());
    case 'press': {
      const { source, block, action } = wish;
      const surface =
        (source === 'modal' || source === 'home' ? person[source] : findMessage(source)) ?? gone();
      const button = surface.buttons.find(
        (each) => each.blockId === block && each.element.action_id === action,
      );
      return person.press(surface, button ?? gone());
    }
  }
}

function gone(): never {
  throw new Error('That has just changed. Try again.');
}

/** With --live a message spends the visitor's key, so no other site may send one, even by DNS rebinding. */
function onlyFromThisPage(request: Request, response: Response, next: NextFunction): void {
  const { host = '', origin = `http://${host}`, 'sec-fetch-site': site = 'none' } = request.headers;
  const ownHost = /^(localhost|127\.0\.0\.1)(:\d+)?$/.test(host);
  // A link from elsewhere may open the page, which does nothing by itself.
  const ownSite = site === 'none' || site === 'same-origin' || request.path === '/';
  response.set({ 'content-security-policy': POLICY, 'x-content-type-options': 'nosniff' });
  if (ownHost && ownSite && origin === `http://${host}`) next();
  else
    response
      .status(403)
      .type('text')
      .send('The demo answers only its own page. Open the URL that it printed.');
}
