import { hash } from 'node:crypto';

/** The same seed gives the same choices. It cannot fix the timing of other processes. */
export class Random {
  #draws = 0;

  constructor(private readonly seed: string) {}

  below(limit: number): number {
    return hash('sha256', `${this.seed} ${this.#draws++}`, 'buffer').readUInt32BE() % limit;
  }

  pick<Item>(items: readonly Item[]): Item {
    return items[this.below(items.length)];
  }
}
