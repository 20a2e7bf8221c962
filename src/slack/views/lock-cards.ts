import type { Place } from '../../db/place.js';
import { actions, bold, button, type Card, card, footnote } from './blocks.js';
import type { ButtonValue } from './button-value.js';

const WHAT_IT_IS = 'In a 1on1 I answer only you, and can use your own accounts.';

export function openingCard(user: string): Card {
  return card(`<@${user}> started a 1on1 with me. Reply in this thread.`);
}

export function lockedCard(user: string, place: Place): Card {
  return card(
    `:lock: This thread is now a 1on1, locked to <@${user}>. I answer only them, and can use the accounts they ` +
      'connect. *Everyone in this channel can still read the thread.*',
    actions(button('Connections', 'connections', place), button('Release', 'release', place)),
  );
}

export function pastLockCard(user: string): Card {
  return card(`<@${user}> began a 1on1 here, which has since ended.`);
}

export function releasedCard(user: string): Card {
  return card(
    `:unlock: <@${user}> released this 1on1. I answer everyone again, and use nobody’s own accounts.`,
  );
}

/** For someone who wants their own accounts where the thread is not theirs. */
export function needsLockCard(value: ButtonValue, initiator: string | undefined): Card {
  const canLockHere = value.thread !== '' && !initiator;
  const reason = initiator
    ? `This thread is <@${initiator}>’s 1on1, so only they can do that here.`
    : value.server
      ? `To use ${bold(value.server)} as you, I need a 1on1.`
      : 'Connections are personal, so they need a 1on1.';
  const offer = canLockHere
    ? button('Make this a 1on1', 'lock', value, 'primary')
    : button('Open a 1on1', 'new_1on1', value, 'primary');
  return card(reason, actions(offer), footnote(WHAT_IT_IS));
}
