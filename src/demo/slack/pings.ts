import { type Block, markdownOf, textsOf } from './block-kit.js';

const MENTION = /<(@[UW][A-Z0-9]+|!(?:channel|here|everyone|subteam\^\w+))(?:\|[^<>]*)?>/g;
const BARE_BROADCAST = /(?<![\w@])@(channel|here|everyone)\b/g;

/** Whom a message notifies: `@U123`, `!channel` and so on. Code spans are not trusted to silence a mention. */
export function pingsIn({ text, blocks }: { text: string; blocks: Block[] }): string[] {
  const mrkdwn = blocks.flatMap(textsOf).filter((each) => each.type === 'mrkdwn');
  const marked = [text, markdownOf(blocks), ...mrkdwn.map((each) => each.text)].join('\n');
  // Unless a text object is verbatim, Slack turns a bare "@here" into the real thing.
  const parsed = mrkdwn.map((each) => (each.verbatim ? '' : each.text)).join('\n');
  return [
    ...new Set([
      ...Array.from(marked.matchAll(MENTION), (match) => `${match[1]}`),
      ...Array.from(parsed.matchAll(BARE_BROADCAST), (match) => `!${match[1]}`),
    ]),
  ];
}
