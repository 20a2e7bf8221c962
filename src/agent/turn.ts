import type { SDKAssistantMessageError } from '@anthropic-ai/claude-agent-sdk/core';

export interface ToolCall {
  server: string;
  tool: string;
  input: Record<string, unknown>;
  /** The server's own word that the tool changes nothing. */
  readOnly: boolean;
}

/** How a running turn reaches the people in its thread. */
export interface TurnHooks {
  signal: AbortSignal;
  onText(text: string): void;
  /** Undefined lets the call go ahead; a string is the reason that the model is given. */
  objectTo(call: ToolCall): Promise<string | undefined>;
  onToolError(server: string): void;
  /** The model wants the person to connect a server. Gives what the model is told. */
  onConnectionRequest(server: string): Promise<string>;
}

export type TurnFailureCode = SDKAssistantMessageError | 'too_long' | 'cli_stopped' | 'transcript_missing';

export class TurnFailure extends Error {
  override readonly name = 'TurnFailure';

  constructor(
    readonly code: TurnFailureCode,
    detail: string = code,
  ) {
    super(detail);
  }
}
