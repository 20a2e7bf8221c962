import type { ModalView } from '@slack/web-api';
import type { Logger } from '../config/create-logger.js';
import { APP_HOME, isDirectMessage, type Place } from '../db/place.js';
import { patiently, type SlackApi } from './slack-api.js';
import { type Card, cardModal } from './views/blocks.js';

/** Something on show that slaude can change. An ephemeral becomes one only through a click on it. */
export type Surface =
  | { kind: 'response'; url: string }
  | { kind: 'message'; channel: string; ts: string }
  | { kind: 'modal'; id: string }
  | { kind: 'home'; user: string };

// Slack would fetch every link, and put what it finds in front of the channel.
const NO_UNFURL = { unfurl_links: false, unfurl_media: false };

export class Messenger {
  constructor(
    private readonly api: SlackApi,
    private readonly log: Logger,
  ) {}

  /** For everyone in the channel. */
  async post({ channel, thread }: Place, card: Card): Promise<Surface & { kind: 'message' }> {
    const message = { channel, thread_ts: thread || undefined, ...card, ...NO_UNFURL };
    const posted = await patiently(() => this.api.client.chat.postMessage(message));
    return { kind: 'message', channel: posted.channel ?? channel, ts: posted.ts ?? '' };
  }

  /** For one person alone. */
  async whisper(place: Place, user: string, card: Card): Promise<Surface | undefined> {
    if (place.channel === APP_HOME.channel) return this.post({ channel: user, thread: '' }, card);
    if (isDirectMessage(place)) return this.post(place, card);
    const message = { channel: place.channel, thread_ts: place.thread || undefined, user, ...card };
    await patiently(() => this.api.client.chat.postEphemeral(message));
    return undefined;
  }

  /** Answers a slash command, even where slaude is not in the channel. */
  async respond(url: string, card: Card): Promise<Surface> {
    await this.#send(url, { ...card, response_type: 'ephemeral' });
    return { kind: 'response', url };
  }

  async openModal(triggerId: string, view: ModalView): Promise<Surface> {
    // A trigger lasts three seconds, so there is no waiting out a 429.
    const opened = await this.api.client.views.open({ trigger_id: triggerId, view });
    return { kind: 'modal', id: opened.view?.id ?? '' };
  }

  async updateModal(id: string, view: ModalView): Promise<void> {
    await patiently(() => this.api.client.views.update({ view_id: id, view }));
  }

  /** False where Slack no longer allows it: a closed modal, or a spent `response_url`. */
  async update(surface: Surface | undefined, card: Card): Promise<boolean> {
    if (!surface) return false;
    const { chat, views } = this.api.client;
    try {
      if (surface.kind === 'response') await this.#send(surface.url, { ...card, replace_original: true });
      else if (surface.kind === 'modal') await this.updateModal(surface.id, cardModal(card));
      else if (surface.kind === 'message')
        await patiently(() => chat.update({ channel: surface.channel, ts: surface.ts, ...card }));
      else
        await patiently(() =>
          views.publish({ user_id: surface.user, view: { type: 'home', blocks: card.blocks } }),
        );
      return true;
    } catch (err) {
      this.log.debug({ err, surface: surface.kind }, 'could not update a card');
      return false;
    }
  }

  async #send(url: string, message: object): Promise<void> {
    const { fetch, timeout = 0 } = this.api.options;
    const response = await fetch(url, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify({ ...message, ...NO_UNFURL }),
      signal: AbortSignal.timeout(timeout),
    });
    await response.text();
    if (!response.ok) throw new Error(`Slack answered a response_url with HTTP ${response.status}`);
  }
}
