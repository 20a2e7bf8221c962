/** Where something happens, and the key of most tables. `thread` is empty outside a thread. */
export interface Place {
  channel: string;
  thread: string;
}

export const APP_HOME: Place = { channel: 'home', thread: '' };

/** The channel of what the operator does with the `slaude` command. */
export const TERMINAL = 'terminal';

export function isDirectMessage(place: Place): boolean {
  return place.channel.startsWith('D');
}

export function placeKey({ channel, thread }: Place): string {
  return `${channel}/${thread}`;
}
