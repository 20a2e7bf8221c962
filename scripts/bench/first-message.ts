import assert from 'node:assert/strict';
import { open1on1 } from '../../test/support/steps.js';
import { BareSdk } from './bare-sdk.js';
import { clock, personsPause } from './clock.js';
import { interleave } from './interleave.js';
import { askWhoami, connectedPerson } from './journey.js';
import { cost, type Row, ratio } from './row.js';
import type { Stage } from './stage.js';

const TIMES_FASTER = 3;

export async function benchFirstMessage(stage: Stage): Promise<Row[]> {
  const provider = await stage.provider();
  const bot = await stage.bot({ work: provider.url });
  const [{ person }, { person: other }] = [
    await connectedPerson(bot, provider),
    await connectedPerson(bot, provider),
  ];
  const { ours, cold } = await interleave(9, {
    async ours() {
      const thread = await open1on1(person);
      await personsPause();
      return (await clock(provider, () => askWhoami(person, thread)))[0];
    },
    async cold() {
      const [toAnswer, sdk] = await clock(provider, async () => {
        const sdk = new BareSdk(bot, other, provider);
        assert.equal(await sdk.ask('whoami'), `You are ${other.id}`);
        return sdk;
      });
      await sdk.close();
      return toAnswer;
    },
  });
  return [
    {
      measure: 'First message after `/1on1`, with a tool call',
      ours: cost(ours),
      baseline: `${cost(cold)}: a cold \`query()\``,
      ratio: ratio(ours.ms, cold.ms),
      target: `at least ${TIMES_FASTER}x faster`,
      met: ours.ms * TIMES_FASTER <= cold.ms,
    },
  ];
}
