import { AT_TERMINAL, identityOf, withTerminal } from './open-terminal.js';

export function disconnect(server: string, { user }: { user?: string }): Promise<void> {
  const identity = identityOf(user);
  return withTerminal(async ({ disconnector }) => {
    console.log(await disconnector.disconnect(identity, AT_TERMINAL, server));
  });
}
