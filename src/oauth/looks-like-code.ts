const CODE_CHARACTERS = /^[\w+/-][\w.~+/=:%*!$|-]*$/;
const HOST_OR_FILE = /:\/\/|^mailto:|\.[a-z]{2,5}(?::\d+)?(?:\/|$)/;
/** A word, name or number, perhaps numbered: `release`, `OAuth2`, `getUserById`, `2027`. */
const WORD = /^(?:[a-z]*|[A-Z]*)(?:[A-Z][a-z]+)*\d*$/;
/** Random letters change case far more often than words do. */
const MIN_LETTERS_PER_CAPITAL = 3;
const MIN_RANDOM_CHARACTERS = 8;
const MAX_WORD_LENGTH = 64;

/** Whether a token is random enough to be an authorization code, and not something a person would write. */
export function looksLikeCode(token: string, minLength: number): boolean {
  if (token.length < minLength || !CODE_CHARACTERS.test(token) || HOST_OR_FILE.test(token)) return false;
  if (/^\d{4}-\d\d-\d\dT/.test(token)) return false;
  const random = token.split(/[^a-z\d]+/i).filter((part) => !isWord(part));
  return random.join('').length >= MIN_RANDOM_CHARACTERS;
}

function isWord(part: string): boolean {
  if (part.length > MAX_WORD_LENGTH) return false;
  const humps = part.match(/[a-z][A-Z]/g)?.length ?? 0;
  return WORD.test(part) && humps * MIN_LETTERS_PER_CAPITAL < part.length;
}
