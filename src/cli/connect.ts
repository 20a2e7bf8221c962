import { createInterface } from 'node:readline';
import { SHARED } from '../config/identity.js';
import { explain } from '../connect/connect-error.js';
import type { Flow } from '../connect/flows.js';
import { cancelled, connected, expired, type Outcome } from '../connect/outcome.js';
import { readPaste } from '../connect/pastes.js';
import type { Core, SignInParts } from './open-core.js';
import { AT_TERMINAL, identityOf, withTerminal } from './open-terminal.js';

export function connect(server: string, { user }: { user?: string }): Promise<void> {
  const identity = identityOf(user);
  return withTerminal(async (parts) => {
    const account =
      identity === SHARED ? 'everyone who talks to slaude outside a 1on1' : `Slack user ${identity}`;
    const flow = await parts.starter.begin({ identity, place: AT_TERMINAL, server, account });
    console.log(`Open this link and sign in to ${flow.server}:\n\n${flow.link}\n`);
    console.log(
      flow.finish === 'page'
        ? 'Then confirm on the page that follows. If that page does not load, paste its address here.'
        : 'Then paste the address of the page that follows here.',
    );
    const outcome = await outcomeOf(flow, parts);
    if (outcome.result !== 'connected') process.exitCode = 1;
    // Not thrown: the process must stay until the browser has its page.
    console[outcome.result === 'connected' ? 'log' : 'error'](outcome.message);
  });
}

async function outcomeOf(flow: Flow, parts: Core & SignInParts): Promise<Outcome> {
  const { flows, endings, loopback } = parts;
  const lines = createInterface({ input: process.stdin });
  const cancel = (): void => endings.end(flow, cancelled('cancelled'));
  process.once('SIGINT', cancel).once('SIGTERM', cancel);
  let watch: NodeJS.Timeout | undefined;
  try {
    return await new Promise<Outcome>((resolve, reject) => {
      endings.on('ended', (ended, outcome) => ended.id === flow.id && resolve(outcome));
      watch = setInterval(() => {
        if (flows.byId(flow.id)) return;
        endings.end(flow, expired(flow));
        resolve(endedElsewhere(flow, parts));
      }, 250);
      readPastes(lines, flow, parts).catch(reject);
    });
  } finally {
    clearInterval(watch);
    lines.close();
    process.stdin.destroy();
    loopback.closeUnneeded();
  }
}

async function readPastes(
  lines: AsyncIterable<string>,
  flow: Flow,
  { finisher, endings }: Core & SignInParts,
): Promise<void> {
  let hasTried = false;
  for await (const line of lines) {
    if (line.trim() === '') continue;
    hasTried = true;
    const callback = readPaste(line);
    if (!callback)
      console.error('There is no sign-in code in that. Paste the whole address from the address bar.');
    else await finisher.finish(flow, callback).catch((error) => console.error(explain(error).message));
  }
  // With no input at all, the browser can still finish the sign-in.
  if (!hasTried && flow.finish === 'page') return;
  endings.end(flow, {
    result: 'cancelled',
    code: 'cancelled',
    message: 'The input ended before the sign-in did. Nothing was changed.',
  });
}

/** The running bot serves the hosted callback and expires flows, and all that it leaves is a record. */
function endedElsewhere(flow: Flow, { audit }: Core): Outcome {
  const record = [...audit.read(flow.identity)].findLast(({ channel }) => channel === AT_TERMINAL.channel);
  if (record?.action === 'connect') return connected(flow);
  if (record?.detail.endsWith(': expired')) return expired(flow);
  return { result: 'failed', code: 'elsewhere', message: `The sign-in ended elsewhere (${record?.detail}).` };
}
