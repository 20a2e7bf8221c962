import { type Card, card, footnote } from './blocks.js';

export const HELP_CARD: Card = card(
  [
    '*Mention me to start a conversation.* After that, just reply in the thread.',
    '`!1on1`  lock this thread to you, so that I can use your own accounts',
    '`!1on1 off`  release it',
    '`!mcp`  see and connect your accounts',
    '`!mcp connect name`, `!mcp disconnect name`  the same for one server',
    '`!mcp cancel`  end a sign-in that you began',
    '`!stop`  interrupt me',
    '`!help`  show this list',
  ].join('\n'),
  footnote('Slack keeps /commands out of threads. There, use ! or mention me first, as in @slaude /mcp.'),
);
