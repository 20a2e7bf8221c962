import type { Block } from './block-kit.js';
import { APP, type Message, TEAM, type User, type View, type Workspace } from './workspace.js';

export function wireUser({ id, name, kind, teamId, deleted }: User): object {
  return {
    id,
    team_id: teamId,
    name: name.toLowerCase(),
    real_name: name,
    deleted,
    is_bot: kind === 'bot',
    is_app_user: false,
    // Slack says nothing of the roles of another organisation's people.
    ...(kind !== 'external' && {
      is_admin: false,
      is_restricted: kind === 'guest',
      is_ultra_restricted: false,
    }),
    profile: { real_name: name, display_name: name, team: teamId },
  };
}

export function wireMessage(workspace: Workspace, message: Message): object {
  const { id, kind, teamId } = workspace.user(message.user);
  const replies = message.thread
    ? 0
    : workspace.feed({ channel: message.channel, thread: message.ts }).length;
  return {
    type: 'message',
    user: id,
    team: teamId,
    ts: message.ts,
    text: message.text,
    thread_ts: message.thread,
    ...(replies > 0 && { thread_ts: message.ts, reply_count: replies }),
    ...(message.blocks.length > 0 && { blocks: message.blocks.map(storedBlock) }),
    ...(kind === 'external' && { user_team: teamId, source_team: teamId }),
    ...(kind === 'bot' && { bot_id: `B${id.slice(1)}`, app_id: `A${id.slice(1)}` }),
  };
}

export function wireView({ id, hash, definition }: View, values: object = {}): object {
  return {
    ...definition,
    id,
    hash,
    team_id: TEAM.id,
    app_id: APP.id,
    app_installed_team_id: TEAM.id,
    bot_id: APP.botId,
    root_view_id: id,
    previous_view_id: null,
    state: { values },
  };
}

/** An app never gets its markdown blocks back: Slack translates them. */
function storedBlock(block: Block): object {
  if (block.type !== 'markdown') return block;
  const section = { type: 'rich_text_section', elements: [{ type: 'text', text: block.text }] };
  return { type: 'rich_text', block_id: block.block_id, elements: [section] };
}
