import { query } from '@anthropic-ai/claude-agent-sdk/core';
import { cliOptions } from '../../src/agent/cli-options.js';
import type { RemoteServer } from '../../src/config/server.js';
import { startScriptedModel } from '../../src/demo/scripted-model.js';

/** What a new Claude CLI process, with the product's options, gets from one of the server's tools. */
export async function askCli(configDir: string, server: RemoteServer, name = 'whoami'): Promise<string> {
  const model = await startScriptedModel({
    script: ({ toolResult, tools }) => {
      const tool = tools.find((offered) => offered.endsWith(`__${name}`));
      return tool && !toolResult ? { tool } : { text: toolResult?.text ?? 'No such tool' };
    },
  });
  const env = { ...model.env, PATH: process.env.PATH, HOME: configDir };
  const options = { ...cliOptions(configDir, [server], env), allowedTools: [`mcp__${server.name}`] };
  try {
    let answer = '';
    for await (const message of query({ prompt: name, options })) {
      if (message.type === 'result' && 'result' in message) answer = message.result;
    }
    return answer;
  } finally {
    await model.close();
  }
}
