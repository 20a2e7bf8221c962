import type { WebClient } from '@slack/web-api';
import type { Place } from '../../db/place.js';

const THINKING = 'is thinking…';
// A quick answer needs no status, and Slack drops one after two minutes.
const FIRST_MS = 300;
const RENEW_MS = 90_000;

/** The line under the thread that says what slaude is doing. It is a courtesy: a failure is ignored. */
export class WorkingStatus {
  #timer: NodeJS.Timeout | undefined = setTimeout(() => this.show(THINKING), FIRST_MS);
  #sending: Promise<unknown> | undefined;

  constructor(
    private readonly client: WebClient,
    private readonly place: Place,
  ) {}

  show(status: string): void {
    if (!this.#timer) return;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.show(status), RENEW_MS);
    this.#send(status);
  }

  clear(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (this.#sending) this.#send('');
  }

  #send(status: string): void {
    const { channel: channel_id, thread: thread_ts } = this.place;
    this.#sending = Promise.resolve(this.#sending)
      .then(() => this.client.assistant.threads.setStatus({ channel_id, thread_ts, status }))
      .catch(() => {});
  }
}
