import { setTimeout as sleep } from 'node:timers/promises';
import type { Provider } from '../../test/support/provider.js';

/** A time, and how many requests the provider received in it. */
export type Cost = { ms: number; requests: number };

export async function clock<Result>(
  provider: Provider,
  work: () => Promise<Result>,
): Promise<[Cost, Result]> {
  const before = provider.requests.length;
  const start = performance.now();
  const result = await work();
  return [{ ms: performance.now() - start, requests: provider.requests.length - before }, result];
}

export function sum(first: Cost, second: Cost): Cost {
  return { ms: first.ms + second.ms, requests: first.requests + second.requests };
}

/** The second that a person takes to read a card or type a message. */
export function personsPause(): Promise<void> {
  return sleep(1000);
}
