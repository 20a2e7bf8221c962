export interface Scenario {
  /** Of its file in `scenarios/`, which exports `run`. */
  name: string;
  /** It needs a mount namespace of its own. */
  mounts?: boolean;
}

/** From those that keep a core busy to those that mostly wait for time limits. */
export const SCENARIOS: Scenario[] = [
  { name: 'crowd' },
  { name: 'flood' },
  { name: 'process-cap' },
  { name: 'soak' },
  { name: 'damaged-store' },
  { name: 'damaged-database' },
  { name: 'full-disk', mounts: true },
  { name: 'read-only-disk', mounts: true },
  { name: 'kill-bot' },
  { name: 'kill-cli' },
  { name: 'orphans' },
  { name: 'bad-slack' },
  { name: 'bad-provider' },
  { name: 'bad-tool-calls' },
  { name: 'kill-at-random' },
  { name: 'store-races' },
];
