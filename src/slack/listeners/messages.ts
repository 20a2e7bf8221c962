import type { App } from '@slack/bolt';
import type { Pastes } from '../../connect/pastes.js';
import { isDirectMessage, type Place, placeKey } from '../../db/place.js';
import type { Deliveries } from '../../threads/deliveries.js';
import type { Threads } from '../../threads/threads.js';
import { createCaller } from '../caller.js';
import { typedText } from '../escape.js';
import type { Messenger } from '../messenger.js';
import { parseCommand } from '../parse-command.js';
import { RateLimit } from '../rate-limit.js';
import { asInitiator, type CommandParts, runCommand } from '../run-command.js';
import type { Installation } from '../slack-api.js';
import { MAX_UNANSWERED } from '../turns/turn-queue.js';
import { notice } from '../views/blocks.js';

export interface MessageParts extends CommandParts {
  installation: Installation;
  threads: Threads;
  deliveries: Deliveries;
  pastes: Pastes;
  messenger: Messenger;
}

interface Message {
  channel: string;
  ts: string;
  thread_ts?: string;
  user?: string;
  bot_id?: string;
  subtype?: string;
  text?: string;
  files?: unknown[];
}

// Not `message_changed`: an unfurl delivers a pasted link again that way.
const SPOKEN_SUBTYPES = [undefined, 'thread_broadcast', 'file_share', 'me_message'];

const TOO_MANY = `You have ${MAX_UNANSWERED} messages waiting for me, which is the limit, so I am skipping newer ones. Send them again once I have caught up.`;

export function listenToMessages(app: App, parts: MessageParts): void {
  // Each mention arrives twice, and only the first may count against its author or be refused.
  const arrivals = new RateLimit(1, 10_000);
  const receive = async ({ event }: { event: Message }): Promise<void> => {
    const { channel, ts, thread_ts: thread = ts, user, bot_id, subtype } = event;
    if (!user || bot_id || !SPOKEN_SUBTYPES.includes(subtype) || !arrivals.allows(`${channel}/${ts}`)) return;
    const place = { channel, thread };
    parts.tasks.inOrder(placeKey(place), () => handle(parts, { ...event, user }, place));
  };
  app.event('message', receive);
  app.event('app_mention', receive);
}

async function handle(
  parts: MessageParts,
  message: Message & { user: string },
  thread: Place,
): Promise<void> {
  const { installation, threads, deliveries, pastes, locks, signIns, turns, gate, tasks, messenger } = parts;
  const { user, channel, text: wire = '' } = message;
  const ts = Number(message.ts);
  const mention = new RegExp(`<@${installation.botUserId}(?:\\|[^<>]*)?>[:,]?`, 'g');
  const text = typedText(wire.replace(mention, '')).trim();
  const command = parseCommand(text);

  const visibleAt = message.thread_ts ? thread : { channel, thread: '' };
  // At the top of a DM a command is answered in place, while a question starts a thread.
  const place = isDirectMessage(thread) ? visibleAt : thread;
  const caller = createCaller(messenger, { user, place, ts, visibleAt });

  const isShutOut = (): boolean => {
    if (command?.name === 'release' && locks.mayRelease(thread, user)) return false;
    return threads.identityFor(thread, user) === undefined || threads.wasLockedAgainst(thread, user, ts);
  };
  const isAddressed = command || isDirectMessage(thread) || mention.test(wire) || threads.hasJoined(thread);
  if (isShutOut() || !isAddressed) return;

  await gate.admit(caller, async () => {
    if (isShutOut() || !deliveries.admit(channel, message.ts)) return;
    const callback = pastes.recognise(wire, user, thread);
    if (callback && threads.identityFor(thread, user) === user) {
      return asInitiator(parts, caller, () => signIns.pasteInThread(caller, callback));
    }
    if (callback)
      return caller.tell(
        notice(
          'That looks like a sign-in code, so I kept it from the model. Paste it in the 1on1 where you pressed Connect.',
        ),
      );
    if (command) return runCommand(parts, caller, command);
    if (!turns.hasRoomFor(user)) return gate.refuse(caller, 'too many waiting', TOO_MANY);

    threads.join(thread);
    deliveries.awaitAnswer(thread, message.ts);
    const files = message.files?.length ? '(They attached a file, which you cannot open.)\n' : '';
    tasks.run(async () => {
      await turns.add({ place: thread, user, ts, text: `${files}${text || '(a mention, with no text)'}` });
      deliveries.answered(channel, message.ts);
    });
  });
}
