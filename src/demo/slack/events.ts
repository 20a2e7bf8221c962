import type { Transport } from './transport.js';
import { wireMessage } from './wire-objects.js';
import { linksIn } from './wire-text.js';
import { APP, type Message, TEAM, type Workspace } from './workspace.js';

const RETRY_DELAYS = [0, 60_000, 300_000];
const EVENTS_AN_HOUR = 30_000;
const LOOPBACK = new Set(['localhost', '127.0.0.1', '[::1]']);

/** The Events API: tells the app what happened, and tells it again until it acknowledges. */
export class Events {
  readonly #sent = new WeakMap<Message, object[]>();
  readonly #retries = new Map<NodeJS.Timeout, () => void>();
  #hour = { number: 0, events: 0 };
  #mentionFirst = false;
  #closed = false;

  constructor(
    private readonly workspace: Workspace,
    private readonly transport: Transport,
    private readonly rateLimited: boolean,
  ) {
    // Nobody wants to wait Slack's minute, so a reconnection brings the retries forward.
    transport.onConnect = () => {
      for (const retry of [...this.#retries.values()]) retry();
    };
  }

  emit(event: object): object {
    const payload = {
      type: 'event_callback',
      team_id: TEAM.id,
      context_team_id: TEAM.id,
      api_app_id: APP.id,
      event_id: this.workspace.nextId('Ev'),
      event_time: Math.floor(Date.now() / 1000),
      event: { event_ts: this.workspace.nextTs(), ...event },
      authorizations: [{ enterprise_id: null, team_id: TEAM.id, user_id: APP.userId, is_bot: true }],
      is_ext_shared_channel: 'user_team' in event,
    };
    if (this.#withinHourlyLimit()) void this.#deliver(payload, 0);
    return payload;
  }

  posted(message: Message): void {
    const channelType = this.#channelType(message);
    const event = { ...wireMessage(this.workspace, message), channel: message.channel, event_ts: message.ts };
    const events: object[] = [{ ...event, channel_type: channelType }];
    if (channelType === 'channel' && message.text.includes(`<@${APP.userId}>`)) {
      events.push({ ...event, type: 'app_mention' });
      this.#mentionFirst = !this.#mentionFirst;
      if (this.#mentionFirst) events.reverse();
    }
    const payloads = events.map((each) => this.emit(each));
    this.#sent.set(message, payloads);
  }

  changed(message: Message, previous: Message): void {
    this.emit({
      type: 'message',
      subtype: 'message_changed',
      hidden: true,
      channel: message.channel,
      channel_type: this.#channelType(message),
      ts: this.workspace.nextTs(),
      message: wireMessage(this.workspace, message),
      previous_message: wireMessage(this.workspace, previous),
    });
  }

  /** Slack fetches each link for a preview, then delivers the message again. Only loopback is fetched here. */
  async unfurl(message: Message): Promise<void> {
    const links = linksIn(message.text);
    if (links.length === 0) return;
    const local = links.filter((link) => URL.canParse(link) && LOOPBACK.has(new URL(link).hostname));
    await Promise.allSettled(local.map(bareGet));
    this.changed(message, message);
  }

  redeliver(message: Message): void {
    for (const payload of this.#sent.get(message) ?? []) void this.#deliver(payload, 1);
  }

  close(): void {
    this.#closed = true;
    for (const timer of this.#retries.keys()) clearTimeout(timer);
  }

  async #deliver(payload: object, retry: number): Promise<void> {
    const { status } = await this.transport.send({ type: 'events_api', payload, retry });
    const delay = RETRY_DELAYS[retry];
    if (status === 'acked' || delay === undefined || this.#closed) return;
    const again = (): void => {
      clearTimeout(timer);
      this.#retries.delete(timer);
      void this.#deliver(payload, retry + 1);
    };
    const timer = setTimeout(again, delay);
    this.#retries.set(timer, again);
  }

  #withinHourlyLimit(): boolean {
    const number = Math.floor(this.workspace.now() / 3_600_000);
    if (number !== this.#hour.number) this.#hour = { number, events: 0 };
    return ++this.#hour.events <= EVENTS_AN_HOUR || !this.rateLimited;
  }

  #channelType({ channel }: Message): string {
    return this.workspace.channel(channel).dmOf ? 'im' : 'channel';
  }
}

async function bareGet(url: string): Promise<void> {
  const headers = { 'user-agent': 'Slackbot-LinkExpanding 1.0' };
  const response = await fetch(url, { headers, redirect: 'manual', signal: AbortSignal.timeout(3000) });
  await response.body?.cancel();
}
