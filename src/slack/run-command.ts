import { isDirectMessage, placeKey } from '../db/place.js';
import type { BlockedRequests } from '../threads/blocked-requests.js';
import type { Unanswered } from '../threads/unanswered.js';
import { type Caller, callerKey } from './caller.js';
import type { ConnectionList } from './connection-list.js';
import type { Gate } from './gate.js';
import type { LockActions } from './lock-actions.js';
import type { Command } from './parse-command.js';
import type { SignInActions } from './sign-in-actions.js';
import type { Tasks } from './tasks.js';
import type { TurnQueue } from './turns/turn-queue.js';
import { notice } from './views/blocks.js';
import { HELP_CARD } from './views/help-card.js';

export interface CommandParts {
  locks: LockActions;
  signIns: SignInActions;
  list: ConnectionList;
  turns: TurnQueue;
  blocked: BlockedRequests;
  unanswered: Unanswered;
  gate: Gate;
  tasks: Tasks;
}

/** Does what was typed. Buttons that stand for a command come here too. */
export async function runCommand(parts: CommandParts, caller: Caller, command: Command): Promise<unknown> {
  const { locks, signIns, list } = parts;
  switch (command.name) {
    case 'lock':
      return locks.lock(caller);
    case 'release':
      return locks.release(caller);
    case 'connections':
      return asInitiator(parts, caller, () => list.show(caller));
    case 'connect':
      return asInitiator(parts, caller, () => signIns.connect(caller, command.server));
    case 'disconnect':
      return asInitiator(parts, caller, () => signIns.disconnect(caller, command.server));
    case 'cancel':
      return asInitiator(parts, caller, () => signIns.cancel(caller));
    case 'stop':
      return stop(parts, caller);
    case 'help':
      return caller.tell(HELP_CARD);
  }
}

/** In a line of its own, so that a slow provider does not hold up the thread's other messages. */
export function asInitiator(
  { signIns, unanswered, gate, tasks }: CommandParts,
  caller: Caller,
  work: () => Promise<unknown>,
): void {
  tasks.inOrder(`connections ${callerKey(caller)}`, () =>
    gate.reporting(caller, () =>
      signIns.asInitiator(caller, () => unanswered.during(caller.user, caller.place, work)),
    ),
  );
}

function stop({ turns, blocked }: CommandParts, caller: Caller): Promise<unknown> {
  const { place } = caller;
  const isWholeChannel = isDirectMessage(place) && place.thread === '';
  const stopped = turns.stop((at) =>
    isWholeChannel ? at.channel === place.channel : placeKey(at) === placeKey(place),
  );
  blocked.clear(place);
  return caller.tell(notice(stopped ? 'Stopped.' : 'I am not working on anything here.'));
}
