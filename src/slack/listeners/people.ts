import type { App } from '@slack/bolt';
import { isUserId } from '../../config/identity.js';
import { APP_HOME } from '../../db/place.js';
import type { Caller } from '../caller.js';
import type { Members } from '../members.js';
import type { Messenger } from '../messenger.js';
import type { CommandParts } from '../run-command.js';

interface PeopleParts extends CommandParts {
  members: Members;
  messenger: Messenger;
  offboard(user: string): Promise<unknown>;
}

/** Someone opens App Home, or their account changes. */
export function listenToPeople(
  app: App,
  { members, list, locks, gate, tasks, messenger, offboard }: PeopleParts,
): void {
  app.event('app_home_opened', async ({ event: { tab, user, event_ts } }) => {
    if (tab !== 'home') return;
    const publish: Caller['tell'] = (card) =>
      messenger.update({ kind: 'home', user }, card).then(() => undefined);
    const caller = { user, place: APP_HOME, ts: Number(event_ts), tell: publish, show: publish };
    tasks.run(() => gate.admit(caller, () => list.showHome(user)));
  });

  app.event('user_change', async ({ event: { user } }) => {
    members.noteChange(user.id);
    if (!user.deleted || !isUserId(user.id)) return;
    locks.dismiss(user.id);
    tasks.inOrder(`offboard ${user.id}`, () => offboard(user.id));
  });
}
