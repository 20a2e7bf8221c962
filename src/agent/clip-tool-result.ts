import type { HookCallback } from '@anthropic-ai/claude-agent-sdk/core';

// Past 50,000 characters the CLI moves a result into a file, which a model with no Read tool cannot open.
const LIMIT = 45_000;
const NOTE = `\n\n[The result was cut at ${LIMIT} characters. If you need the rest, ask the tool for less at a time.]`;

interface Block {
  type: string;
  text?: string;
}

/** Gives the model the start of a long result, and says that there was more. */
export const clipToolResult: HookCallback = async (input) => {
  if (input.hook_event_name !== 'PostToolUse') return {};
  const result = input.tool_response as Block[] | string;
  const blocks: Block[] = Array.isArray(result) ? result : [{ type: 'text', text: String(result) }];
  const text = blocks.flatMap((block) => block.text ?? []).join('\n');
  if (text.length <= LIMIT) return {};
  const clipped = { type: 'text', text: text.slice(0, LIMIT).replace(/[\ud800-\udbff]$/, '') + NOTE };
  const updatedMCPToolOutput = [clipped, ...blocks.filter((block) => block.text === undefined)];
  return { hookSpecificOutput: { hookEventName: 'PostToolUse', updatedMCPToolOutput } };
};
