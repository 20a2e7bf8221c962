const PER_MINUTE: Record<string, number> = {
  'chat.update': 50,
  'chat.delete': 50,
  'conversations.open': 50,
  'conversations.replies': 50,
  'chat.postEphemeral': 100,
  'chat.appendStream': 100,
  'users.info': 100,
  'views.open': 100,
  'views.update': 100,
  'views.publish': 100,
  'chat.startStream': 20,
  'chat.stopStream': 20,
};

// Slack tolerates "short bursts" over one message a second, and gives no figure.
const POSTS_IN_A_BURST = 10;

/** A token bucket for each method and, for `chat.postMessage`, each channel. */
export class RateLimits {
  readonly #fullAt = new Map<string, number>();

  /** Counts a call. Returns 0, or the seconds to wait if it is one too many. */
  take(method: string, channel: string | undefined, now: number): number {
    const isPost = method === 'chat.postMessage';
    const perMinute = isPost ? 60 : PER_MINUTE[method];
    if (!perMinute) return 0;
    const bucket = isPost ? `${method}/${channel}` : method;
    const cost = 60_000 / perMinute;
    const fullAt = Math.max(this.#fullAt.get(bucket) ?? 0, now) + cost;
    const excess = fullAt - now - cost * (isPost ? POSTS_IN_A_BURST : perMinute);
    if (excess > 0) return Math.ceil(excess / 1000);
    this.#fullAt.set(bucket, fullAt);
    return 0;
  }
}
