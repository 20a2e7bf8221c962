import { APP, type Workspace } from './workspace.js';

const LONGEST_LABEL = 60;
const TYPED_URL = /(https?:\/\/[^\s<>`|]*[^\s<>`|.,;:!?'")])/;
const TYPED_MENTION = new RegExp(`(?<!\\w)@${APP.name}\\b`, 'g');

/** What Slack's composer makes of typed text. */
export function toWireText(typed: string): string {
  return typed
    .split(TYPED_URL)
    .map((part, index) => (index % 2 ? link(part) : encode(part).replace(TYPED_MENTION, `<@${APP.userId}>`)))
    .join('');
}

/** What a person reads: names for ids, labels for links. Marks such as `*` stay. */
export function fromWireText(workspace: Workspace, wire: string): string {
  return decode(wire.replace(/<([^<>]+)>/g, (_, inside: string) => readToken(workspace, inside).label));
}

/** Reads the inside of a `<…>`. */
export function readToken(workspace: Workspace, inside: string): { label: string; url?: string } {
  const [target = '', label] = inside.split(/\|(.*)/s);
  const id = target.slice(1);
  if (target.startsWith('@')) return { label: `@${workspace.users.get(id)?.name ?? id}` };
  if (target.startsWith('#')) return { label: `#${workspace.channels.get(id)?.name ?? id}` };
  if (target.startsWith('!')) return { label: label ?? `@${id}` };
  return { label: label ?? target, url: decode(target) };
}

export function linksIn(wire: string): string[] {
  return Array.from(wire.matchAll(/<(https?:\/\/[^<>|]+)/g), (match) => decode(`${match[1]}`));
}

export function encode(text: string): string {
  return text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
}

export function decode(wire: string): string {
  return wire.replaceAll('&lt;', '<').replaceAll('&gt;', '>').replaceAll('&amp;', '&');
}

function link(url: string): string {
  if (url.length <= LONGEST_LABEL) return `<${encode(url)}>`;
  return `<${encode(url)}|${encode(url.replace(/^https?:\/\//, '').slice(0, LONGEST_LABEL))}…>`;
}
