import { ConfigError } from './config-error.js';

/** The name of the bot's own in-process server. */
export const OWN_SERVER = 'slaude';

// The CLI drops a server with one of these names, or its tools, without a word.
const TAKEN_BY_CLI = [
  'workspace',
  'ide',
  'computer-use',
  'claude-in-chrome',
  'Claude_Preview',
  'Claude_Browser',
  'remote-devices',
  'hearthbot',
];
const MAX_LENGTH = 64;

/** A server's name as the CLI spells it in `mcp__<name>__<tool>`. */
export function toolSpelling(name: string): string {
  return name.replace(/[^\w-]/g, '_');
}

/** `alike` is every name in the file with the same tool spelling, this one included. */
export function checkServerName(name: string, alike: string[], place: string): void {
  const spelling = toolSpelling(name);
  if (spelling === OWN_SERVER || TAKEN_BY_CLI.includes(spelling)) {
    const owner = spelling === OWN_SERVER ? 'slaude' : 'the Claude CLI';
    throw new ConfigError(`${place} has a name that ${owner} keeps for itself. Rename it.`);
  }
  // Two underscores end the name in a tool's full name, and / and * have meanings in approval patterns.
  if (name === '' || name.length > MAX_LENGTH || /__|^_|_$/.test(spelling) || /[/*\p{C}]/u.test(name)) {
    throw new ConfigError(
      `${place} has a name that cannot be part of a tool's name. Rename it, using up to ${MAX_LENGTH} ` +
        'letters, digits and hyphens.',
    );
  }
  const twin = alike.find((other) => other !== name);
  if (twin !== undefined) {
    throw new ConfigError(
      `${place} and ${JSON.stringify(twin)} would both name their tools mcp__${spelling}__…. Rename one.`,
    );
  }
}
