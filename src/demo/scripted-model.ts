import { randomUUID } from 'node:crypto';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { json } from 'node:stream/consumers';
import { listen } from '../http/listen.js';
import { demoScript } from './demo-script.js';
import {
  digestRequest,
  type MessagesBody,
  type ModelRequest,
  type Reply,
  type Script,
} from './model-request.js';

export type { ModelRequest, Script };

interface ScriptedModel {
  url: string;
  /** Points the Claude CLI at this model and at nothing else. */
  env: Record<string, string>;
  /** Every request so far, unless `record` is false. */
  requests: ModelRequest[];
  script: Script;
  close(): Promise<void>;
}

type Answer = Exclude<Reply, { status: number }>;

const USAGE = { input_tokens: 1, output_tokens: 1 };
const ERROR_TYPES: Record<number, string> = {
  400: 'invalid_request_error',
  401: 'authentication_error',
  403: 'permission_error',
  404: 'not_found_error',
  429: 'rate_limit_error',
  529: 'overloaded_error',
};

/** A Messages API on loopback whose answers come from a script. */
export async function startScriptedModel(
  options: { script?: Script; record?: boolean } = {},
): Promise<ScriptedModel> {
  const { port, close } = await listen((request, response) => {
    serve(request, response).catch((error) => {
      // 400, because the CLI would retry a 500 for minutes and hide the mistake.
      if (response.headersSent) response.destroy();
      else sendError(response, 400, `The script failed: ${error}`);
    });
  });
  const url = `http://127.0.0.1:${port}`;
  const model: ScriptedModel = {
    url,
    env: {
      ANTHROPIC_BASE_URL: url,
      ANTHROPIC_API_KEY: 'scripted-model-key',
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
    },
    requests: [],
    script: options.script ?? demoScript,
    close,
  };

  async function serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { pathname } = new URL(request.url ?? '/', url);
    if (pathname === '/v1/messages/count_tokens') return sendJson(response, 200, { input_tokens: 1 });
    if (pathname !== '/v1/messages') return sendError(response, 404, 'Not found');

    const body = (await json(request)) as MessagesBody;
    const digest = digestRequest(body);
    if (options.record !== false) model.requests.push(digest);
    const reply = await model.script(digest);
    if ('status' in reply) return sendError(response, reply.status, reply.message);
    await (body.stream ? streamAnswer : sendAnswer)(response, body.model, reply);
  }

  return model;
}

async function sendAnswer(response: ServerResponse, model: string, answer: Answer): Promise<void> {
  let text = '';
  if ('text' in answer) for await (const piece of piecesOf(answer.text)) text += piece;
  const block = 'tool' in answer ? toolUse(answer.tool, answer.input ?? {}) : { type: 'text', text };
  sendJson(response, 200, { ...emptyMessage(model), content: [block], stop_reason: stopReason(answer) });
}

async function streamAnswer(response: ServerResponse, model: string, answer: Answer): Promise<void> {
  const send = (type: string, fields: object = {}): void => {
    response.write(`event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`);
  };
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  send('message_start', { message: emptyMessage(model) });
  if ('tool' in answer) {
    const delta = { type: 'input_json_delta', partial_json: JSON.stringify(answer.input ?? {}) };
    send('content_block_start', { index: 0, content_block: toolUse(answer.tool, {}) });
    send('content_block_delta', { index: 0, delta });
  } else {
    send('content_block_start', { index: 0, content_block: { type: 'text', text: '' } });
    for await (const text of piecesOf(answer.text)) {
      if (response.destroyed) return;
      send('content_block_delta', { index: 0, delta: { type: 'text_delta', text } });
    }
  }
  send('content_block_stop', { index: 0 });
  send('message_delta', { delta: { stop_reason: stopReason(answer), stop_sequence: null }, usage: USAGE });
  send('message_stop');
  response.end();
}

function piecesOf(text: string | AsyncIterable<string>): string[] | AsyncIterable<string> {
  return typeof text === 'string' ? [text] : text;
}

function emptyMessage(model: string): object {
  const unfinished = { content: [], stop_reason: null, stop_sequence: null };
  return {
    id: `msg_${randomUUID()}`,
    type: 'message',
    role: 'assistant',
    model,
    usage: USAGE,
    ...unfinished,
  };
}

function toolUse(name: string, input: object): object {
  return { type: 'tool_use', id: `toolu_${randomUUID()}`, name, input };
}

function stopReason(answer: Answer): string {
  return 'tool' in answer ? 'tool_use' : 'end_turn';
}

function sendError(response: ServerResponse, status: number, message: string): void {
  sendJson(response, status, { type: 'error', error: { type: ERROR_TYPES[status] ?? 'api_error', message } });
}

function sendJson(response: ServerResponse, status: number, body: object): void {
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
}
