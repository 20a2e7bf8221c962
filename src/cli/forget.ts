import { offboard } from './offboard.js';
import { AT_TERMINAL, identityOf, withTerminal } from './open-terminal.js';

export function forget(user: string): Promise<void> {
  const identity = identityOf(user);
  return withTerminal(async (parts) => {
    for (const report of await offboard(parts, parts.disconnector, identity, AT_TERMINAL))
      console.log(report);
    console.log(`slaude now holds no token, private conversation or lock of ${identity}.`);
  });
}
