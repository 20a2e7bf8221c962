import { createSdkMcpServer, type McpServerConfig, tool } from '@anthropic-ai/claude-agent-sdk/core';
import { z } from 'zod';
import { OWN_SERVER } from '../config/check-server-name.js';

/** The in-process server through which the model asks for a sign-in. It deals in names, never links. */
export function connectionTool(
  names: string[],
  request: (server: string) => Promise<string>,
): Record<string, McpServerConfig> {
  if (names.length === 0) return {};
  const requestConnection = tool(
    'request_connection',
    'Offer the person a button to connect their own account on a service that their request needs.',
    { server: z.enum(names) },
    async ({ server }) => ({ content: [{ type: 'text', text: await request(server) }] }),
  );
  return { [OWN_SERVER]: createSdkMcpServer({ name: OWN_SERVER, tools: [requestConnection] }) };
}
