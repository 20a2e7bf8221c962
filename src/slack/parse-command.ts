export type Command =
  | { name: 'lock' | 'release' | 'connections' | 'cancel' | 'stop' | 'help' }
  | { name: 'connect' | 'disconnect'; server: string };

const COMMAND = /^[/!](1on1|mcp|stop|help)(?![\w/-]|\.\w)(.*)$/is;
const WRAPPED = /^([`*_]{1,3})([^`*]+)\1$/;

/** Takes what a person typed, less the mention. A known command with arguments it does not take is `help`. */
export function parseCommand(text: string): Command | undefined {
  const [, name, rest = ''] = COMMAND.exec(unwrap(text.replace(/[\u200b-\u200d\ufeff]/g, '').trim())) ?? [];
  if (!name) return undefined;
  // Whatever follows it, someone who says stop means it.
  if (name.toLowerCase() === 'stop') return { name: 'stop' };
  const [verb = '', ...words] = rest.trim().replace(/[.!]$/, '').split(/\s+/);
  const call = `${name} ${verb}`.trim().toLowerCase();
  const server = words.join(' ');
  if (server !== '') {
    const change = call === 'mcp connect' ? 'connect' : call === 'mcp disconnect' ? 'disconnect' : undefined;
    if (!change) return { name: 'help' };
    // Slack turns a name such as example.com into a link.
    return { name: change, server: server.replace(/^[`"'“‘<]|[`"'”’>]$/g, '').replace(/^https?:\/\//, '') };
  }
  return { name: PLAIN_CALLS.get(call) ?? 'help' };
}

const PLAIN_CALLS = new Map<string, Exclude<Command, { server: string }>['name']>([
  ['1on1', 'lock'],
  ['1on1 off', 'release'],
  ['mcp', 'connections'],
  ['mcp connect', 'connections'],
  ['mcp disconnect', 'connections'],
  ['mcp cancel', 'cancel'],
]);

/** A command copied from the help keeps its formatting. */
function unwrap(text: string): string {
  return WRAPPED.exec(text)?.[2]?.trim() ?? text;
}
