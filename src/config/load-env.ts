import { join } from 'node:path';
import { parse } from 'dotenv';
import { ConfigError } from './config-error.js';
import { readTextFile } from './read-text-file.js';

const ASSIGNMENT = /^(?:export\s+)?([\w.-]+)\s*=(.*)$/s;
const QUOTES = ['"', "'", '`'];

/** `env` over the settings of `dir/.env`, if there is one. Errors name a line, never its value. */
export function loadEnv(env: NodeJS.ProcessEnv, dir = process.cwd()): NodeJS.ProcessEnv {
  const path = join(dir, '.env');
  const lines = (readTextFile(path) ?? '').split(/\r\n?|\n/);
  const settings = new Map<string, string>();

  // dotenv skips or truncates what it does not understand, so it is given one checked setting at a time.
  for (let index = 0; index < lines.length; index++) {
    const line = (lines[index] as string).trimStart();
    if (line === '' || line.startsWith('#')) continue;
    const place = `${path}, line ${index + 1}`;
    const [, name, firstLine] = ASSIGNMENT.exec(line) ?? [];
    if (name === undefined || firstLine === undefined) {
      throw new ConfigError(
        `${place} is not a setting. Write NAME=value on one line, or start a comment with #.`,
      );
    }

    const valueLines = [firstLine, ...continuation(firstLine.trimStart(), lines, index + 1)];
    index += valueLines.length - 1;
    const written = valueLines.join('\n');
    const problem = findMisreading(written);
    if (problem) throw new ConfigError(`${place}: ${problem}.`);

    const value = parse(`VALUE=${written.trim()}`).VALUE ?? '';
    const earlier = settings.get(name);
    if (earlier && earlier !== value) {
      throw new ConfigError(`${place}: ${name} is set twice, to different values. Keep one.`);
    }
    settings.set(name, value);
  }
  return { ...Object.fromEntries(settings), ...env };
}

/** The further lines of a quoted value that does not close on its first. */
function continuation(value: string, lines: string[], from: number): string[] {
  const quote = value.charAt(0);
  if (!QUOTES.includes(quote) || value.includes(quote, 1)) return [];
  for (let index = from; index < lines.length; index++) {
    const line = lines[index] as string;
    // Another setting means that the quote was left open; base64 padding does not.
    if (/^(?:export )?[A-Z_][A-Z\d_]*=[^=]./.test(line)) break;
    if (line.includes(quote)) return lines.slice(from, index + 1);
  }
  return [];
}

function findMisreading(written: string): string | undefined {
  const value = written.trim();
  const quote = value.charAt(0);
  if (QUOTES.includes(quote)) {
    const end = value.indexOf(quote, 1);
    if (end === -1) return 'the opening quote is never closed. Add the closing one';
    if (!/^\s*(?:#|$)/.test(value.slice(end + 1))) {
      return 'there is more after the closing quote. Remove it, or put the whole value in another kind of quote';
    }
    return quote === '"' ? findVariable(value.slice(1, end)) : undefined;
  }

  const bare = (written.split(/\s#/, 1)[0] as string).trim();
  if (bare.includes('#')) {
    return 'a # would cut the value short. Put the value in quotes, or a space before a comment';
  }
  if (/^[“”„‘’]/.test(bare)) return 'the value is in curly quotes. Use straight ones';
  if (QUOTES.some((mark) => bare.endsWith(mark) && bare.indexOf(mark) === bare.length - 1)) {
    return 'the closing quote has no opening one. Add it';
  }
  return findVariable(bare);
}

function findVariable(value: string): string | undefined {
  if (!/\$\{|^\$[A-Z_]/.test(value)) return undefined;
  return 'variables are not filled in here. Write the value out, or use single quotes if the $ is part of it';
}
