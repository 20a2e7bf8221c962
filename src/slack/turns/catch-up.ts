import type { ConversationsRepliesResponse, WebClient } from '@slack/web-api';
import type { Pastes } from '../../connect/pastes.js';
import type { Place } from '../../db/place.js';
import type { Request } from '../../threads/blocked-requests.js';
import type { Threads } from '../../threads/threads.js';
import { attachedText } from '../attached-text.js';
import { typedText, withoutMention } from '../escape.js';
import type { Members } from '../members.js';
import { parseCommand } from '../parse-command.js';
import { type Installation, patiently } from '../slack-api.js';
import { clip } from '../views/blocks.js';

export interface CatchUpParts {
  client: WebClient;
  installation: Installation;
  members: Members;
  threads: Threads;
  pastes: Pastes;
}

type Message = NonNullable<ConversationsRepliesResponse['messages']>[number];

const MAX_MESSAGES = 100;
const MAX_CHARACTERS = 60_000;
const MAX_PAGES = 10;

/** What was posted between `afterTs` and the request, one JSON object a line so that no message can pass for another. */
export async function catchUp(
  parts: CatchUpParts,
  { place, user: asker, ts: beforeTs }: Request,
  afterTs: number,
): Promise<string[]> {
  const { members, pastes } = parts;
  const { botUserId } = parts.installation;
  const posted = await readThread(parts.client, place, afterTs, beforeTs);
  // The first message usually says what the thread is about.
  const recent = posted.filter(
    ({ ts }, index) => ts === place.thread || index >= posted.length - MAX_MESSAGES,
  );
  const lines = await Promise.all(
    recent.map(async (message) => {
      const from = await authorOf(parts, place, message);
      const isOwn = message.user === botUserId;
      // slaude's own blocks are left alone: in a DM they hold sign-in links.
      const wire = withoutMention([message.text, isOwn ? '' : attachedText(message)].join('\n'), botUserId);
      if (!from || pastes.mayHoldCallback(wire) || parseCommand(typedText(wire))) return [];
      const text = clip(typedText(await members.nameMentions(wire)).trim(), MAX_CHARACTERS / 5);
      // Anyone can take anyone's name, so who it really was is said as well.
      const role = isOwn ? 'you' : message.user === asker ? 'the person now asking' : 'someone else';
      return text ? [JSON.stringify({ from, role, text })] : [];
    }),
  );
  const kept = lines.flat();
  let size = kept.reduce((sum, line) => sum + line.length, 0);
  while (size > MAX_CHARACTERS && kept.length > 1) size -= kept.splice(1, 1).join('').length;
  return kept;
}

async function readThread(
  client: WebClient,
  place: Place,
  afterTs: number,
  beforeTs: number,
): Promise<Message[]> {
  const range = {
    channel: place.channel,
    ts: place.thread,
    oldest: afterTs.toFixed(6),
    latest: beforeTs.toFixed(6),
    limit: 1000,
  };
  const messages = new Map<string | undefined, Message>();
  let cursor: string | undefined;
  for (let page = 0; page === 0 || (cursor && page < MAX_PAGES); page += 1) {
    const reply = await patiently(() => client.conversations.replies({ ...range, cursor }));
    // Slack puts the first message on every page, in range or not.
    for (const message of reply.messages ?? []) messages.set(message.ts, message);
    cursor = reply.response_metadata?.next_cursor;
  }
  return [...messages.values()].filter(({ ts }) => Number(ts) > afterTs && Number(ts) < beforeTs);
}

/** Undefined for a message that slaude would not have listened to when it was written or edited. */
async function authorOf(
  { installation, members, threads }: CatchUpParts,
  place: Place,
  message: Message,
): Promise<string | undefined> {
  const { user = '', ts, bot_id } = message;
  if (user === installation.botUserId) return 'slaude';
  const editedTs = (message as { edited?: { ts?: string } }).edited?.ts;
  if ([ts, editedTs].some((at) => at && threads.wasLockedAgainst(place, user, Number(at)))) return undefined;
  // A thread under an alert is about that alert.
  if (bot_id) return ts === place.thread ? 'an app' : undefined;
  return (await members.find(user))?.name;
}
