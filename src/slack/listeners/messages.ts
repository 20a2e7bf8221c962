import type { App } from '@slack/bolt';
import type { Pastes } from '../../connect/pastes.js';
import { isDirectMessage, type Place, placeKey } from '../../db/place.js';
import type { Deliveries } from '../../threads/deliveries.js';
import type { Threads } from '../../threads/threads.js';
import { type Attached, attachedText } from '../attached-text.js';
import { type Caller, createCaller } from '../caller.js';
import { typedText, withoutMention } from '../escape.js';
import type { Members } from '../members.js';
import type { Messenger } from '../messenger.js';
import { type Command, parseCommand } from '../parse-command.js';
import { RateLimit } from '../rate-limit.js';
import { asInitiator, type CommandParts, runCommand } from '../run-command.js';
import type { Installation } from '../slack-api.js';
import type { Approvals } from '../turns/approvals.js';
import { MAX_UNANSWERED } from '../turns/turn-queue.js';
import { notice } from '../views/blocks.js';

interface MessageParts extends CommandParts {
  installation: Installation;
  threads: Threads;
  deliveries: Deliveries;
  pastes: Pastes;
  members: Members;
  approvals: Approvals;
  messenger: Messenger;
}

interface Message extends Attached {
  channel: string;
  ts: string;
  thread_ts?: string;
  user?: string;
  subtype?: string;
  text?: string;
  files?: unknown[];
}

// Not `message_changed`: an unfurl delivers a pasted link again that way.
const SPOKEN_SUBTYPES = [undefined, 'thread_broadcast', 'file_share', 'me_message'];

const NOT_HERE = notice(
  'That looks like a sign-in code, so I kept it from the model. Paste it in the 1on1 where you pressed Connect. If it is no code, send it with a few words.',
);
const TOO_MANY = `You have ${MAX_UNANSWERED} messages waiting for me, which is the limit, so I am skipping newer ones. Send them again once I have caught up.`;

export function listenToMessages(app: App, parts: MessageParts): void {
  // Each mention arrives twice, and only the first may count against its author or be refused.
  const arrivals = new RateLimit(1, 10_000, 1000);
  const receive = async ({ event }: { event: Message }): Promise<void> => {
    const { channel, ts, thread_ts: thread = ts, user, bot_id, subtype } = event;
    if (!user || bot_id || !SPOKEN_SUBTYPES.includes(subtype) || !arrivals.allows(`${channel}/${ts}`)) return;
    const place = { channel, thread };
    parts.tasks.inOrder(placeKey(place), () => hear(parts, { ...event, user }, place));
  };
  app.event('message', receive);
  // The manifest does not ask for these, but an app that was set up by hand often does.
  app.event('app_mention', receive);
}

/** Decides whether a message is for slaude, and from someone it listens to here. */
async function hear(parts: MessageParts, message: Message & { user: string }, thread: Place): Promise<void> {
  const { installation, threads, deliveries, locks, gate, messenger } = parts;
  const { user, channel, text: wire = '' } = message;
  const ts = Number(message.ts);
  const unmentioned = withoutMention(wire, installation.botUserId);
  const command = parseCommand(typedText(unmentioned));

  const visibleAt = message.thread_ts ? thread : { channel, thread: '' };
  // At the top of a DM a command is answered in place, while a question starts a thread.
  const caller = createCaller(messenger, {
    user,
    place: isDirectMessage(thread) ? visibleAt : thread,
    ts,
    visibleAt,
  });

  await locks.opened(user, channel);
  const isAddressed = command || isDirectMessage(thread) || unmentioned !== wire;
  if (!isAddressed && !(message.thread_ts && threads.hasJoined(thread))) return;
  const isShutOut = (): boolean => {
    if (command?.name === 'release' && locks.mayRelease(thread, user)) return false;
    return threads.identityFor(thread, user) === undefined || threads.wasLockedAgainst(thread, user, ts);
  };
  await gate.reporting(caller, async () => {
    if (isShutOut()) return;
    await gate.admit(caller, async () => {
      // The lock may have changed while its author was looked up.
      if (isShutOut() || !deliveries.admit(channel, message.ts)) return;
      await act(parts, caller, thread, { ...message, text: unmentioned }, command);
    });
  });
}

async function act(
  parts: MessageParts,
  caller: Caller,
  thread: Place,
  message: Message,
  command?: Command,
): Promise<unknown> {
  const { threads, pastes, signIns, turns, approvals, gate, tasks } = parts;
  const { user, ts } = caller;
  const callback = pastes.recognise(message.text ?? '', user, thread);
  if (callback) {
    if (threads.identityFor(thread, user) !== user) return caller.tell(NOT_HERE);
    return asInitiator(parts, caller, () => signIns.pasteInThread(caller, callback));
  }
  if (command) return runCommand(parts, caller, command);
  const text = await requestText(parts, message);
  if (!turns.hasRoomFor(user)) return gate.refuse(caller, 'too many waiting', TOO_MANY);
  threads.join(thread);
  tasks.run(() => gate.reporting(caller, () => turns.add({ place: thread, user, ts, text })));
  return approvals.remind(thread, user);
}

async function requestText({ members, pastes }: MessageParts, message: Message): Promise<string> {
  const attached = attachedText(message);
  return [
    attached &&
      !pastes.mayHoldCallback(attached) &&
      `(They attached this: ${JSON.stringify(typedText(attached))})`,
    message.files?.length && '(They attached a file, which you cannot open.)',
    typedText(await members.nameMentions(message.text ?? '')).trim() || '(no words of their own)',
  ]
    .filter(Boolean)
    .join('\n');
}
