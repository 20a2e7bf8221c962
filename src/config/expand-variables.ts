import { ConfigError } from './config-error.js';

const REFERENCE = /\$\{([A-Za-z_]\w*)(?::-([^}]*))?\}/g;

/** Fills in `${VAR}` and `${VAR:-default}`. As in Claude Code, a variable set to nothing gets no default. */
export function expandVariables(text: string, env: NodeJS.ProcessEnv): string {
  const [closed, rest] = splitAtLastBrace(text);
  const expanded = closed.replace(REFERENCE, (_reference, name: string, fallback: string | undefined) => {
    const value = (Object.hasOwn(env, name) ? env[name] : undefined) ?? fallback;
    if (value !== undefined) return value;
    throw new ConfigError(
      `the variable ${name} is not set. Set it in the environment or in .env, or write \${${name}:-default}.`,
    );
  });
  return expanded + rest;
}

/** The names of the variables that `text` refers to. */
export function variablesIn(text: string): string[] {
  return Array.from(splitAtLastBrace(text)[0].matchAll(REFERENCE), (match) => match[1] as string);
}

// Past the last brace no reference can close, and each attempt would scan to the end.
function splitAtLastBrace(text: string): [string, string] {
  const end = text.lastIndexOf('}') + 1;
  return [text.slice(0, end), text.slice(end)];
}
