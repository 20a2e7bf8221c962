import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';

const sdkManifest = join(
  dirname(createRequire(import.meta.url).resolve('@anthropic-ai/claude-agent-sdk')),
  'package.json',
);

/** The version of the Claude CLI that the installed Agent SDK ships. */
export const CLI_VERSION: string = JSON.parse(readFileSync(sdkManifest, 'utf8')).claudeCodeVersion;
