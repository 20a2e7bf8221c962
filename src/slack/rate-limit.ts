import { LRUCache } from 'lru-cache';

/** Counts events by key in fixed windows. */
export class RateLimit {
  readonly #windows: LRUCache<string, { count: number }>;

  constructor(
    private readonly limit: number,
    windowMs: number,
  ) {
    this.#windows = new LRUCache({ max: 20_000, ttl: windowMs });
  }

  allows(key: string): boolean {
    const window = this.#windows.get(key) ?? { count: 0 };
    if (window.count === 0) this.#windows.set(key, window);
    window.count += 1;
    return window.count <= this.limit;
  }
}
