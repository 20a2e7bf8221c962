import { LRUCache } from 'lru-cache';

/** Counts events by key in fixed windows. */
export class RateLimit {
  readonly #windows: LRUCache<string, { count: number }>;

  constructor(
    private readonly limit: number,
    windowMs: number,
    maxKeys = 20_000,
  ) {
    this.#windows = new LRUCache({ max: maxKeys, ttl: windowMs });
  }

  allows(key: string): boolean {
    const window = this.#windows.get(key) ?? { count: 0 };
    if (window.count === 0) this.#windows.set(key, window);
    window.count += 1;
    return window.count <= this.limit;
  }
}
