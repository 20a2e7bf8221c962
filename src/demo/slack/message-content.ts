import { parseBlocks } from './block-kit.js';
import type { Arguments } from './method.js';
import { SlackError } from './slack-error.js';
import type { Content } from './workspace.js';

const TRUNCATED_AT = 40_000;

export function parseContent({ text = '', blocks = [], markdown_text }: Arguments): Content {
  const content = { text: text.slice(0, TRUNCATED_AT), blocks: parseBlocks(blocks) };
  const isEmpty = content.text === '' && content.blocks.length === 0;
  if (markdown_text && !isEmpty) throw new SlackError('markdown_text_conflict');
  if (markdown_text) return markdownContent(markdown_text);
  if (isEmpty) throw new SlackError('no_text');
  return content;
}

export function markdownContent(text: string): Content {
  return { text, blocks: text ? parseBlocks([{ type: 'markdown', text }]) : [] };
}
