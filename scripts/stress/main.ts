import { randomInt } from 'node:crypto';
import { Command, InvalidArgumentError, Option } from 'commander';
import { type Result, runIsolated } from './run-isolated.js';
import { SCENARIOS, type Scenario } from './scenarios.js';

const options = new Command('npm run stress --')
  .description('Puts the built bot under load and faults, on loopback. It needs Linux.')
  .option('--short', 'smaller counts, for CI', false)
  .option('--seed <number>', 'repeats the random choices of an earlier run', readSeed)
  .addOption(
    new Option('--only <name...>', 'these scenarios alone').choices(SCENARIOS.map(({ name }) => name)),
  )
  .parse()
  .opts<{ short: boolean; seed?: number; only?: string[] }>();

function readSeed(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError('Give a whole number of up to 9 digits.');
  return Number(text);
}

const { short, only, seed = randomInt(1e9) } = options;
const chosen = SCENARIOS.filter(({ name }) => only?.includes(name) ?? true);
const results: Result[] = [];
const interruption = new AbortController();
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => interruption.abort());

function report(name: string, result: Result): void {
  results.push(result);
  const time = result.seconds === undefined ? '' : ` (${result.seconds.toFixed(0)} s)`;
  console.log(`${result.verdict} ${name.padEnd(17)}${result.summary.replaceAll('\n', '\n     ')}${time}`);
}

async function runInTurn(take: () => Scenario | undefined): Promise<void> {
  for (let scenario = take(); scenario && !interruption.signal.aborted; scenario = take()) {
    report(scenario.name, await runIsolated(scenario, { seed, short }, interruption.signal));
  }
}

function judgeSearches(): Result {
  const searches = results.flatMap(({ search }) => search ?? []);
  const leaks = searches.flatMap((search) => search.leaks);
  const total = (field: 'secrets' | 'bytes'): number => searches.reduce((sum, each) => sum + each[field], 0);
  const unsearched = results.filter(({ verdict, search }) => verdict !== 'SKIP' && !search).length;
  const summary = [
    `${leaks.length} of ${total('secrets')} tokens, secrets, codes and verifiers found in ` +
      `${(total('bytes') / 1e6).toFixed(1)} MB of logs, Slack payloads, model requests and transcripts`,
    ...(unsearched > 0 ? [`${unsearched} scenarios ended before their search`] : []),
    ...leaks.slice(0, 10),
  ];
  return { verdict: leaks.length + unsearched === 0 ? 'PASS' : 'FAIL', summary: summary.join('\n') };
}

const started = performance.now();
console.log(`${short ? 'Short' : 'Full'} run, --seed ${seed}`);
// From both ends of the list, so that one that waits runs beside one that works.
await Promise.all([runInTurn(() => chosen.shift()), runInTurn(() => chosen.pop())]);
report('leaks', judgeSearches());

const count = (wanted: Result['verdict']): number =>
  results.filter(({ verdict }) => verdict === wanted).length;
console.log(`Took ${((performance.now() - started) / 1000).toFixed(0)} s`);
console.log(
  `${count('PASS')} passed, ${count('FAIL')} failed${count('SKIP') ? `, ${count('SKIP')} skipped` : ''}`,
);
process.exitCode = count('FAIL') > 0 || interruption.signal.aborted ? 1 : 0;
