export const BOT_SCOPES = [
  'chat:write',
  'commands',
  'channels:history',
  'groups:history',
  'im:history',
  'users:read',
];

export const SLASH_COMMANDS = [
  { command: '/1on1', description: 'Start a thread in which slaude answers only you, with your accounts' },
  { command: '/mcp', description: 'See and connect your accounts', usage_hint: '[connect|disconnect name]' },
];

export const LOCK_SHORTCUT = 'make_1on1';

export const EVENTS_PATH = '/slack/events';

/** With `eventsUrl`, Slack sends its events there in place of Socket Mode. */
export function appManifest(eventsUrl?: string): object {
  return {
    display_information: { name: 'slaude', description: 'Claude in your threads, with your own accounts' },
    features: {
      app_home: { home_tab_enabled: true, messages_tab_enabled: true, messages_tab_read_only_enabled: false },
      bot_user: { display_name: 'slaude', always_online: true },
      shortcuts: [
        {
          type: 'message',
          callback_id: LOCK_SHORTCUT,
          name: 'Make this a 1on1',
          description: 'Lock this thread to you',
        },
      ],
      slash_commands: SLASH_COMMANDS.map((command) => ({ ...command, url: eventsUrl, should_escape: false })),
    },
    oauth_config: { scopes: { bot: BOT_SCOPES } },
    settings: {
      event_subscriptions: {
        request_url: eventsUrl,
        bot_events: ['app_home_opened', 'message.channels', 'message.groups', 'message.im', 'user_change'],
      },
      interactivity: { is_enabled: true, request_url: eventsUrl },
      socket_mode_enabled: !eventsUrl,
    },
  };
}
