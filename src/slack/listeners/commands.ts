import type { App } from '@slack/bolt';
import { isDirectMessage, placeKey } from '../../db/place.js';
import type { Caller } from '../caller.js';
import { LOCK_SHORTCUT, SLASH_COMMANDS } from '../manifest.js';
import type { Messenger } from '../messenger.js';
import { parseCommand } from '../parse-command.js';
import { type CommandParts, runCommand } from '../run-command.js';

/** Slash commands and the message shortcut, which Slack also offers where slaude is not in the channel. */
export function listenToCommands(app: App, parts: CommandParts & { messenger: Messenger }): void {
  const { gate, tasks, locks, messenger } = parts;

  const answering = (responseUrl: string, origin: Pick<Caller, 'user' | 'place' | 'ts'>): Caller => {
    const tell: Caller['tell'] = (card) =>
      isDirectMessage(origin.place)
        ? messenger.post(origin.place, card).catch(() => messenger.respond(responseUrl, card))
        : messenger.respond(responseUrl, card);
    return { ...origin, tell, show: tell };
  };

  for (const { command: name } of SLASH_COMMANDS) {
    app.command(name, async ({ ack, command }) => {
      await ack();
      const place = { channel: command.channel_id, thread: '' };
      const caller = answering(command.response_url, { user: command.user_id, place, ts: Date.now() / 1000 });
      const parsed = parseCommand(`${name} ${command.text}`) ?? { name: 'help' };
      tasks.run(() => gate.admit(caller, () => runCommand(parts, caller, parsed)));
    });
  }

  app.shortcut({ type: 'message_action', callback_id: LOCK_SHORTCUT }, async ({ ack, shortcut }) => {
    await ack();
    const { channel, message, user, action_ts, response_url } = shortcut;
    const place = { channel: channel.id, thread: message.thread_ts ?? message.ts };
    const caller = answering(response_url, { user: user.id, place, ts: Number(action_ts) });
    tasks.inOrder(placeKey(place), () => gate.admit(caller, () => locks.lock(caller)));
  });
}
