import { afterEach, vi } from 'vitest';

export const DAY = 86_400;

afterEach(() => {
  vi.useRealTimers();
});

/** Moves the date on for everything in this process. Timers keep running in real time. */
export function skipSeconds(seconds) {
  vi.setSystemTime(Date.now() + seconds * 1000);
}
