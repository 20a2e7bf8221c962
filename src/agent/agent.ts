import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { Logger } from '../config/create-logger.js';
import type { Identity } from '../config/identity.js';
import type { Server } from '../config/server.js';
import type { Settings } from '../config/settings.js';
import { APP_HOME, type Place, placeKey } from '../db/place.js';
import { within } from '../http/within.js';
import type { Conversations } from './conversations.js';
import { ProcessPool, type Seat, type Slot, type Waiter } from './process-pool.js';
import { Session } from './session.js';
import { type ToolCall, TurnFailure, type TurnHooks } from './turn.js';

interface AgentParts {
  settings: Settings;
  conversations: Conversations;
  connectable: string[];
  /** The servers that a process of this identity should have now. */
  serversFor(identity: Identity): Promise<Server[]>;
  /** Throws, with a message for the person, if a CLI could not store a token there. */
  prepareConfigDir(configDir: string): Promise<{ isDamaged: boolean }>;
  /** The same, and quicker, for a CLI that is already running. */
  checkConfigDir(configDir: string): Promise<{ isDamaged: boolean }>;
  outwaitRefreshes(configDir: string, limitMs: number): Promise<void>;
  log: Logger;
}

interface Turn extends Seat, TurnHooks, Waiter {
  /** The newest message of the thread that the prompt covers. */
  ts: number;
  /** Given how far the conversation has read; undefined for a new one. */
  prompt(seenTs: number | undefined): Promise<string>;
}

// Beyond the CLI's own 30 s for a connection.
const APPLY_LIMIT_MS = 40_000;
const REFRESH_WAIT_MS = 10_000;
const DAMAGED_MID_TURN = 'The file that holds these connections is damaged, so the tool was not called.';

/** The CLI processes of all threads. */
export class Agent {
  readonly #pool: ProcessPool;
  /** Those whose store was damaged when last seen. */
  readonly #damaged = new Set<Identity>();

  constructor(private readonly parts: AgentParts) {
    const { SLAUDE_MAX_PROCESSES, SLAUDE_IDLE_MINUTES } = parts.settings;
    this.#pool = new ProcessPool((seat) => this.#start(seat), {
      capacity: SLAUDE_MAX_PROCESSES,
      idleMs: SLAUDE_IDLE_MINUTES * 60_000,
    });
  }

  get liveProcesses(): number {
    return this.#pool.size;
  }

  async run(turn: Turn): Promise<void> {
    const { identity, place, ts } = turn;
    const { conversations } = this.parts;
    const wasDamaged = await this.#checkStore(identity);
    const objectTo = async (call: ToolCall): Promise<string | undefined> =>
      (await turn.objectTo(call)) ??
      this.#checkStore(identity).then(
        (isDamaged) => (isDamaged && !wasDamaged ? DAMAGED_MID_TURN : undefined),
        (error: Error) => error.message,
      );
    return this.#pool.use({ identity, place }, turn, async (session) => {
      const seenTs = conversations.find(identity, place)?.seenTs;
      await session.run(await turn.prompt(seenTs), { ...turn, objectTo }, (sessionId) =>
        conversations.save(identity, place, { sessionId, seenTs: Math.max(ts, seenTs ?? 0) }),
      );
    });
  }

  /** Starts the process ahead of its first message. */
  warm(identity: Identity, place: Place): void {
    this.#pool.warm({ identity, place });
  }

  isLive(identity: Identity): boolean {
    return this.#slotOf(identity) !== undefined;
  }

  /** Brings every live process of `identity` into line with its store. False if one could not connect. */
  async applyStore(identity: Identity, name: string): Promise<boolean> {
    const slots = this.#pool.filter((seat) => seat.identity === identity);
    if (slots.length === 0) return true;
    const server = (await this.parts.serversFor(identity)).find((candidate) => candidate.name === name);
    const results = await Promise.all(slots.map((slot) => this.#apply(slot, name, server)));
    return results.every(Boolean);
  }

  /** Has the CLI try a stored sign-in, and so refresh it or give it up. slaude never does either. */
  async renew(identity: Identity, server: Server): Promise<void> {
    try {
      await this.#checkStore(identity);
      const slot = this.#slotOf(identity) ?? this.#pool.warm({ identity, place: APP_HOME });
      await (await slot?.session)?.servers.use(server);
    } catch {
      // The outcome is read from the store.
    }
  }

  /** The servers that a live process of `identity`, if there is one, has failed to connect to. */
  async failedServers(identity: Identity): Promise<string[]> {
    return (
      (await this.#slotOf(identity)
        ?.session.then((session) => session.servers.failed())
        .catch(() => [])) ?? []
    );
  }

  stopThread(place: Place): Promise<void> {
    return this.#pool.stop((seat) => placeKey(seat.place) === placeKey(place));
  }

  stopIdentity(identity: Identity): Promise<void> {
    return this.#pool.stop((seat) => seat.identity === identity);
  }

  stopAll(): Promise<void> {
    return this.#pool.stop(() => true);
  }

  #slotOf(identity: Identity): Slot | undefined {
    return this.#pool.filter((seat) => seat.identity === identity).at(-1);
  }

  /**
   * Comes before whatever can make a CLI refresh, and gives whether the store is damaged. A process from before
   * the damage would write over it, and one from before the repair lacks its servers, so each is replaced.
   */
  async #checkStore(identity: Identity, check = this.parts.checkConfigDir): Promise<boolean> {
    const { isDamaged } = await check(this.parts.settings.home.configDir(identity));
    if (isDamaged === this.#damaged.has(identity)) return isDamaged;
    if (!this.#damaged.delete(identity)) this.#damaged.add(identity);
    for (const slot of this.#pool.filter((seat) => seat.identity === identity)) this.#pool.retire(slot);
    return isDamaged;
  }

  async #apply(slot: Slot, name: string, server: Server | undefined): Promise<boolean> {
    try {
      const applying = slot.session.then(({ servers }) =>
        server ? servers.use(server) : servers.drop(name),
      );
      if (!(await within(APPLY_LIMIT_MS, applying))) throw new Error('The CLI does not answer');
      await applying;
      return true;
    } catch {
      // A process that was being stopped anyway says nothing about the server.
      if (!this.#pool.filter((seat) => seat === slot).length) return true;
      this.parts.log.warn({ identity: slot.identity, server: name }, 'the CLI could not reconnect');
      this.#pool.retire(slot);
      return false;
    }
  }

  async #start({ identity, place }: Seat): Promise<Session> {
    const { settings, conversations, connectable, serversFor } = this.parts;
    const configDir = settings.home.configDir(identity);
    // The CLI offers its working folder to servers as their root, so no token may be under it.
    const workDir = join(configDir, 'work');
    await this.#checkStore(identity, this.parts.prepareConfigDir);
    await mkdir(workDir, { recursive: true, mode: 0o700 });
    const servers = await serversFor(identity);
    const launch = {
      configDir,
      workDir,
      env: settings.env,
      model: settings.SLAUDE_MODEL,
      servers,
      connectable,
      // A CLI that is stopped in mid-refresh has spent a refresh token and not stored the next.
      beforeClose: () => this.parts.outwaitRefreshes(configDir, REFRESH_WAIT_MS),
    };
    try {
      return await Session.start({ ...launch, resume: conversations.find(identity, place)?.sessionId });
    } catch (error) {
      if (!(error instanceof TurnFailure && error.code === 'transcript_missing')) throw error;
      // The CLI deletes old transcripts. The thread itself is still there to catch up from.
      conversations.remove(identity, place);
      return Session.start(launch);
    }
  }
}
