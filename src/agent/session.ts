import type { ChildProcess } from 'node:child_process';
import { PassThrough } from 'node:stream';
import {
  type CanUseTool,
  type McpServerConfig,
  type Query,
  query,
  type SDKUserMessage,
  type SpawnedProcess,
  type SpawnOptions,
} from '@anthropic-ai/claude-agent-sdk/core';
import { OWN_SERVER, toolSpelling } from '../config/check-server-name.js';
import type { Server } from '../config/server.js';
import { cliOptions, cliServers } from './cli-options.js';
import { connectionTool } from './connection-tool.js';
import { spawnTethered } from './spawn-tethered.js';
import { SYSTEM_PROMPT } from './system-prompt.js';
import { TurnFailure, type TurnHooks } from './turn.js';
import { TurnReader } from './turn-reader.js';

export interface Launch {
  configDir: string;
  workDir: string;
  env: NodeJS.ProcessEnv;
  model?: string;
  servers: Server[];
  /** The servers that the model may ask the person to connect. */
  connectable: string[];
  resume?: string;
}

// Long enough for the CLI to store a token that it is refreshing.
const GRACE_MS = 5000;
const START_LIMIT_MS = 60_000;

/** One live CLI process, which holds one conversation. */
export class Session {
  /** Settles when the process has gone, for whatever reason. */
  readonly ended: Promise<void>;
  readonly #prompts = new PassThrough({ objectMode: true });
  readonly #query: Query;
  readonly #ownServer: Record<string, McpServerConfig>;
  readonly #launched: Map<string, Server>;
  /** The CLI lets a server be removed only once `setMcpServers` has named it. */
  readonly #removable = new Map<string, Server>();
  #child: ChildProcess | undefined;
  #exit: Promise<unknown> | undefined;
  #turn: TurnReader | undefined;
  #failure: TurnFailure | undefined;

  static async start(launch: Launch): Promise<Session> {
    const session = new Session(launch);
    const limit = setTimeout(() => session.close(), START_LIMIT_MS);
    try {
      await session.#query.initializationResult();
      return session;
    } catch (error) {
      await session.close();
      throw session.#failure ?? error;
    } finally {
      clearTimeout(limit);
    }
  }

  private constructor({ configDir, workDir, env, model, servers, connectable, resume }: Launch) {
    const options = cliOptions(configDir, servers, env);
    this.#launched = new Map(servers.map((server) => [server.name, server]));
    this.#ownServer = connectionTool(
      connectable,
      async (name) => this.#turn?.hooks.onConnectionRequest(name) ?? '',
    );
    this.#query = query({
      prompt: this.#prompts,
      options: {
        ...options,
        mcpServers: { ...options.mcpServers, ...this.#ownServer },
        cwd: workDir,
        model,
        resume,
        systemPrompt: SYSTEM_PROMPT,
        // With a title, the CLI does not spend a model call on making one up.
        title: 'Slack thread',
        includePartialMessages: true,
        canUseTool: this.#canUseTool,
        spawnClaudeCodeProcess: (spawnOptions) => this.#spawn(spawnOptions),
      },
    });
    this.ended = this.#readUntilExit();
  }

  /** Runs one turn to its end. An aborted turn ends early, with a failure. */
  async run(prompt: string, hooks: TurnHooks, onStart: (sessionId: string) => void): Promise<void> {
    hooks.signal.throwIfAborted();
    if (this.#failure) throw this.#failure;
    let giveUp: NodeJS.Timeout | undefined;
    const interrupt = (): void => {
      giveUp = setTimeout(() => this.close(), GRACE_MS);
      this.#query.interrupt().catch(() => this.close());
    };
    hooks.signal.addEventListener('abort', interrupt);
    const message: SDKUserMessage = {
      type: 'user',
      message: { role: 'user', content: prompt },
      parent_tool_use_id: null,
    };
    const failure = await new Promise((end) => {
      this.#turn = new TurnReader(hooks, onStart, end);
      this.#prompts.write(message);
    });
    this.#turn = undefined;
    hooks.signal.removeEventListener('abort', interrupt);
    clearTimeout(giveUp);
    if (failure) throw failure;
  }

  /** Connects, or connects again, with what the store holds now. Throws if the tools are not there afterwards. */
  async use(server: Server): Promise<void> {
    if (this.#launched.has(server.name) || this.#removable.has(server.name)) {
      return this.#query.reconnectMcpServer(server.name);
    }
    this.#removable.set(server.name, server);
    const errors = await this.#setServers();
    if (Object.hasOwn(errors, server.name)) throw new Error(`The CLI could not connect to ${server.name}`);
  }

  async drop(name: string): Promise<void> {
    const launched = this.#launched.get(name);
    if (launched) {
      this.#launched.delete(name);
      this.#removable.set(name, launched);
      await this.#setServers();
    }
    if (this.#removable.delete(name)) await this.#setServers();
  }

  async failedServers(): Promise<string[]> {
    const statuses = await this.#query.mcpServerStatus();
    return statuses
      .filter(({ status }) => status === 'failed' || status === 'needs-auth')
      .map(({ name }) => name);
  }

  close(): Promise<void> {
    this.#query.close();
    return this.ended;
  }

  async #setServers(): Promise<Record<string, string>> {
    const servers = { ...cliServers([...this.#removable.values()]), ...this.#ownServer };
    return (await this.#query.setMcpServers(servers)).errors;
  }

  #spawn(options: SpawnOptions): SpawnedProcess {
    const child = spawnTethered(options);
    this.#child = child;
    this.#exit = new Promise((resolve) => child.once('exit', resolve).once('error', resolve));
    return child;
  }

  async #readUntilExit(): Promise<void> {
    let detail: string | undefined;
    try {
      for await (const message of this.#query) {
        if (
          message.type === 'result' &&
          'errors' in message &&
          message.startup_failure_reason === 'resume_target_not_found'
        ) {
          this.#failure = new TurnFailure('transcript_missing');
        }
        this.#turn?.read(message);
      }
    } catch (error) {
      detail = (error as Error).message;
    }
    this.#failure ??= new TurnFailure('cli_stopped', detail);
    this.#query.close();
    this.#prompts.end();
    const kill = setTimeout(() => this.#child?.kill('SIGKILL'), GRACE_MS);
    await this.#exit;
    clearTimeout(kill);
    this.#turn?.end(this.#failure);
  }

  readonly #canUseTool: CanUseTool = async (name, input, { mcpServer, toolUseID }) => {
    const turn = this.#turn;
    if (!turn || !mcpServer) return { behavior: 'deny', message: 'This tool is not available.' };
    const server = mcpServer.name;
    if (server === OWN_SERVER) return { behavior: 'allow' };

    // The model's name for a tool has other characters replaced, so several tools can share it.
    const statuses = await this.#query.mcpServerStatus();
    const tools = (statuses.find((status) => status.name === server)?.tools ?? []).filter(
      (tool) => toolSpelling(`mcp__${server}__${tool.name}`) === name,
    );
    const readOnly = tools.length > 0 && tools.every((tool) => tool.annotations?.readOnly);
    const tool = tools[0]?.name ?? name.slice(`mcp__${server}__`.length);
    const objection = await turn.hooks.objectTo({ server, tool, input, readOnly });
    if (objection !== undefined) return { behavior: 'deny', message: objection };
    turn.calls.set(toolUseID, server);
    return { behavior: 'allow' };
  };
}
