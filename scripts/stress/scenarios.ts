export interface Scenario {
  /** Of its file in `scenarios/`, which exports `run`. */
  name: string;
  /** Most of its time is spent waiting. */
  waits?: boolean;
  /** It needs a mount namespace of its own. */
  mounts?: boolean;
}

export const SCENARIOS: Scenario[] = [
  { name: 'crowd' },
  { name: 'flood' },
  { name: 'process-cap' },
  { name: 'damaged-store' },
  { name: 'damaged-database' },
  { name: 'full-disk', mounts: true },
  { name: 'read-only-disk', mounts: true },
  { name: 'soak' },
  { name: 'store-races', waits: true },
  { name: 'kill-bot', waits: true },
  { name: 'kill-at-random', waits: true },
  { name: 'kill-cli', waits: true },
  { name: 'orphans', waits: true },
  { name: 'bad-provider', waits: true },
  { name: 'bad-tool-calls', waits: true },
  { name: 'bad-slack', waits: true },
];
