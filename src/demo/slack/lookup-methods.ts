import { flag, type Methods } from './method.js';
import { wireMessage, wireUser } from './wire-objects.js';
import { APP, byTs, TEAM, type Workspace } from './workspace.js';

// Slack may return fewer messages than `limit`, so an app has to follow the cursor.
const LARGEST_PAGE = 200;

export function lookupMethods(workspace: Workspace): Methods {
  return {
    'auth.test': () => ({
      url: 'https://local.slack.invalid/',
      team: 'Local Slack',
      team_id: TEAM.id,
      user: APP.name,
      user_id: APP.userId,
      bot_id: APP.botId,
      is_enterprise_install: false,
    }),

    'users.info': ({ user }) => ({ user: wireUser(workspace.user(user)) }),

    'conversations.open': ({ users }) => ({ channel: { id: workspace.user(users).dm } }),

    'conversations.replies'({ channel, ts = 'none', oldest, latest, inclusive, cursor, limit }) {
      const place = workspace.place(channel, ts);
      const from = cursor ? atob(cursor) : '';
      const inOrder = (earlier: string, later: string): boolean =>
        flag(inclusive) ? Number(earlier) <= Number(later) : Number(earlier) < Number(later);
      const replies = workspace
        .feed(place)
        .filter((reply) => reply.ts >= from)
        .filter((reply) => (!oldest || inOrder(oldest, reply.ts)) && (!latest || inOrder(reply.ts, latest)))
        .sort(byTs);
      const size = Math.min(Number(limit) || LARGEST_PAGE, LARGEST_PAGE);
      const next = replies[size];
      // The parent leads every page, whatever the range.
      const page = [workspace.message(channel, place.thread), ...replies.slice(0, size)];
      return {
        messages: page.map((message) => wireMessage(workspace, message)),
        has_more: next !== undefined,
        ...(next && { response_metadata: { next_cursor: btoa(next.ts) } }),
      };
    },
  };
}
