import { type Card, plain, section } from './blocks.js';

const INTRODUCTION =
  'Mention me in a channel, or send me a direct message. When I need one of your accounts, I will ask you to ' +
  'connect it. Only you can see this page.';

export function homeCard({ text, blocks }: Card): Card {
  return {
    text,
    blocks: [
      { type: 'header', text: plain('slaude') },
      section(INTRODUCTION),
      { type: 'divider' },
      ...blocks,
    ],
  };
}
