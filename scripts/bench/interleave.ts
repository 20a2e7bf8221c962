import { setTimeout as sleep } from 'node:timers/promises';
import { median } from './median.js';

type Figures = Record<string, number>;
type Side = () => Promise<Figures>;
type Medians<Sides extends Record<string, Side>> = {
  [Name in keyof Sides]: Awaited<ReturnType<Sides[Name]>>;
};

// What one side does after its answer must not run on the next one's clock.
const SETTLE_MS = 100;

/** Runs each side once a round, and gives the median of each figure. A warm-up round comes first. */
export async function interleave<Sides extends Record<string, Side>>(
  rounds: number,
  sides: Sides,
): Promise<Medians<Sides>> {
  const runs = Object.entries(sides).map(([name, run]) => ({ name, run, samples: [] as Figures[] }));
  for (let round = 0; round <= rounds; round++) {
    for (const { run, samples } of round % 2 ? runs.toReversed() : runs) {
      await sleep(SETTLE_MS);
      const figures = await run();
      if (round > 0) samples.push(figures);
    }
  }
  return Object.fromEntries(runs.map(({ name, samples }) => [name, medians(samples)])) as Medians<Sides>;
}

function medians(samples: Figures[]): Figures {
  const names = Object.keys(samples[0]);
  return Object.fromEntries(names.map((name) => [name, median(samples.map((sample) => sample[name]))]));
}
