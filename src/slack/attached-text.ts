export interface Attached {
  bot_id?: string;
  attachments?: { title?: string; text?: string; fallback?: string }[];
  blocks?: { type?: string; text?: unknown; fields?: unknown[] }[];
}

/** In wire form, what a message shows besides its `text`: a forwarded message, or the body of an app's alert. */
export function attachedText({ bot_id, attachments = [], blocks = [] }: Attached): string {
  const quoted = attachments.flatMap(({ title, text, fallback }) =>
    title || text ? [title, text] : [fallback],
  );
  const sections = blocks
    .filter(({ type }) => bot_id && (type === 'section' || type === 'header'))
    .flatMap(({ text, fields = [] }) =>
      [text, ...fields].map((object) => (object as { text?: string } | undefined)?.text),
    );
  return [...quoted, ...sections].filter(Boolean).join('\n');
}
