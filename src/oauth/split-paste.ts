/** A run of text with no space or quote in it. */
export interface Piece {
  text: string;
  /** Slack marked it as a link, so its last character is not the sentence's. */
  exact: boolean;
  /** What lies between the previous piece and this one. */
  gap: string;
}

const SLACK_LINK = /<([^<>|\s]+)(?:\|[^<>]*)?>/g;
const PIECE = /[^\s<>`"'“”„‘’«»]+/g;

/** Undoes Slack's wire format and a shell's quoting, and cuts the text where an address cannot go on. */
export function splitPaste(paste: string): Piece[] {
  const text = paste
    .replace(/[\u00ad\u200b-\u200f\u2060\ufeff]/g, '')
    .replace(/^\s*<@\w+(?:\|[^<>]*)?>[:,]?/, '')
    .replace(SLACK_LINK, '<$1>')
    .replace(/&(?:amp;)+/g, '&')
    .replace(/&[lg]t;|&quot;|\]\(/g, '"')
    .replace(/\\(?=[?&=])/g, '');

  let end = 0;
  return Array.from(text.matchAll(PIECE), ({ 0: piece, index }) => {
    const gap = text.slice(end, index).replace(/[<>]/g, '');
    end = index + piece.length;
    return { text: piece, exact: text[index - 1] === '<' && text[end] === '>', gap };
  });
}
