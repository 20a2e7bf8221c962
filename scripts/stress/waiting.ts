import { setTimeout as sleep } from 'node:timers/promises';

/** Longer than the bot waits for an abandoned lock. Only a failure takes this long. */
export const PATIENCE_MS = 90_000;

/** Tries `check` until it neither throws nor gives false. */
export async function eventually(what: string, check: () => unknown, limitMs = 30_000): Promise<void> {
  const deadline = Date.now() + limitMs;
  for (;;) {
    let reason = '';
    try {
      if ((await check()) !== false) return;
    } catch (error) {
      reason = `: ${error.message}`;
    }
    if (Date.now() > deadline) throw new Error(`Waited in vain until ${what}${reason}`);
    await sleep(20);
  }
}

/** Like `Promise.all` over a map, with at most `width` under way. */
export async function inParallel<Item>(
  items: Item[],
  width: number,
  work: (item: Item) => Promise<unknown>,
): Promise<void> {
  const queue = items.values();
  await Promise.all(
    Array.from({ length: width }, async () => {
      for (const item of queue) await work(item);
    }),
  );
}
