import type { Agent } from '../agent/agent.js';
import { Signals } from '../db/signals.js';
import { notice } from '../slack/views/blocks.js';
import type { Core, SignInParts } from './open-core.js';
import type { SlackParts } from './wire-slack.js';

const QUICK_MS = 500;
const SWEEP_MS = 10 * 60_000;

const RESTARTED = notice('I was restarted before I could finish here. Please try that again.', ':warning:');

/** Takes up what the last run left: pending sign-ins go on, and whoever was cut off is told. */
export async function recover(
  core: Core & SignInParts,
  { tasks, unanswered, messenger }: SlackParts,
): Promise<void> {
  const { endings, flows, loopback, log } = core;
  endings.failInterrupted();
  endings.catchUp();
  for (const port of flows.ports()) {
    await loopback
      .holding([{ port }], async () => {})
      .catch(() =>
        log.warn({ port }, 'the port of a pending sign-in is taken; it can still be finished by pasting'),
      );
  }
  for (const place of unanswered.take()) tasks.run(() => messenger.post(place, RESTARTED));
}

/** Expires flows, acts on signals from `slaude` commands and deletes what is past keeping. Gives its stop. */
export function keepHouse(core: Core & SignInParts, slack: SlackParts, agent: Agent): () => void {
  const { db, endings, codes, audit, settings, loopback } = core;
  const { tasks, locks, deliveries, blocked } = slack;
  const signals = new Signals(db);
  let lastSignal = 0;

  const quick = async (): Promise<void> => {
    endings.catchUp();
    loopback.closeUnneeded();
    for (const { id, identity, server } of signals.pending().filter(({ id }) => id > lastSignal)) {
      lastSignal = id;
      tasks.run(async () => {
        if (server === null) locks.dismiss(identity);
        await (server === null ? agent.stopIdentity(identity) : agent.applyStore(identity, server));
        signals.remove(id);
      });
    }
  };
  const sweep = async (): Promise<void> => {
    for (const table of [codes, deliveries, blocked]) table.sweep();
    audit.keepDays(settings.SLAUDE_AUDIT_DAYS);
  };

  tasks.run(sweep);
  const timers = [
    setInterval(() => tasks.run(quick), QUICK_MS),
    setInterval(() => tasks.run(sweep), SWEEP_MS),
  ];
  return () => timers.forEach(clearInterval);
}
