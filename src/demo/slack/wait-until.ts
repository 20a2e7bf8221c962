import type { EventEmitter } from 'node:events';

/** Looks now and at each of the named events, until `look` finds something. */
export function waitUntil<Found>(
  emitter: EventEmitter,
  names: string[],
  look: () => Found | undefined,
  timeout: number,
  explain: () => string,
): Promise<Found> {
  // Made here so that its stack leads to the caller, not to a timer.
  const failure = new Error();
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => {
      stop();
      const message = explain();
      reject(
        Object.assign(failure, {
          message,
          stack: failure.stack?.replace('Error', () => `Error: ${message}`),
        }),
      );
    }, timeout).unref();
    for (const name of names) emitter.on(name, check);
    check();

    function check(): void {
      try {
        const found = look();
        if (found === undefined) return;
        resolve(found);
      } catch (error) {
        reject(error);
      }
      stop();
    }

    function stop(): void {
      clearTimeout(timer);
      for (const name of names) emitter.off(name, check);
    }
  });
}
