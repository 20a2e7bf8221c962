import { type Place, placeKey } from '../db/place.js';
import type { Messenger, Surface } from './messenger.js';
import type { Card } from './views/blocks.js';

/** Someone who typed or clicked, and the private ways to answer them. */
export interface Caller {
  user: string;
  place: Place;
  /** When, by Slack's clock. */
  ts: number;
  /** Adds a card. */
  tell(card: Card): Promise<Surface | undefined>;
  /** Replaces the card that was clicked if that is private, and otherwise adds one. */
  show(card: Card): Promise<Surface | undefined>;
}

export function callerKey({ user, place }: Caller): string {
  return `${user} ${placeKey(place)}`;
}

interface Origin extends Pick<Caller, 'user' | 'place' | 'ts'> {
  /** Where an ephemeral can be seen, if not in `place`: Slack shows none in a thread that has no reply. */
  visibleAt?: Place;
  clicked?: Surface;
}

export function createCaller(
  messenger: Messenger,
  { user, place, ts, visibleAt = place, clicked }: Origin,
): Caller {
  const whisper = (card: Card): Promise<Surface | undefined> => messenger.whisper(visibleAt, user, card);
  const show = async (card: Card): Promise<Surface | undefined> =>
    (await messenger.update(clicked, card)) ? clicked : whisper(card);
  // Whatever was added behind an open modal would be missed.
  return { user, place, ts, show, tell: clicked?.kind === 'modal' ? show : whisper };
}
