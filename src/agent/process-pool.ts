import type { Identity } from '../config/identity.js';
import { type Place, placeKey } from '../db/place.js';
import type { Session } from './session.js';
import { StartQueue } from './start-queue.js';
import { TurnFailure } from './turn.js';

export interface Seat {
  identity: Identity;
  place: Place;
}

export interface Slot extends Seat {
  session: Promise<Session>;
  /** How many callers are using it; only an unused one is ever stopped to make room. */
  users: number;
  idleTimer?: NodeJS.Timeout;
  /** Stop it once its last user is done. */
  spent?: boolean;
}

export interface Waiter {
  signal: AbortSignal;
  /** Called if every process is busy. */
  onWait?(): void;
}

const seatKey = ({ identity, place }: Seat): string => `${identity}/${placeKey(place)}`;

/** Keeps at most `capacity` CLI processes, one for each thread and identity. */
export class ProcessPool {
  /** Least recently used first. */
  readonly #slots = new Map<string, Slot>();
  readonly #leaving = new Map<Slot, Promise<void>>();
  readonly #waiting = new Set<() => boolean>();
  readonly #starts = new StartQueue();

  constructor(
    private readonly start: (seat: Seat) => Promise<Session>,
    private readonly limits: { capacity: number; idleMs: number },
  ) {}

  get size(): number {
    return this.#slots.size + this.#leaving.size;
  }

  /** Runs `work` on the seat's process, starting it, or waiting for room, if need be. */
  async use<Result>(
    seat: Seat,
    waiter: Waiter,
    work: (session: Session) => Promise<Result>,
  ): Promise<Result> {
    waiter.signal.throwIfAborted();
    const slot = this.#take(seat) ?? (await this.#waitForRoom(seat, waiter));
    try {
      return await work(await slot.session);
    } finally {
      this.#release(slot);
    }
  }

  /** Starts the seat's process if there is room, and gives its slot. */
  warm(seat: Seat): Slot | undefined {
    const slot = this.#take(seat);
    if (slot) this.#release(slot);
    return slot;
  }

  filter(test: (seat: Seat) => boolean): Slot[] {
    return [...this.#slots.values()].filter(test);
  }

  /** Makes sure that the seat's next turn gets a new process. */
  retire(slot: Slot): void {
    slot.spent = true;
    if (slot.users === 0) this.#stop(slot);
  }

  /** Settles when those processes, busy or not, have gone. */
  async stop(test: (seat: Seat) => boolean): Promise<void> {
    for (const slot of this.filter(test)) this.#stop(slot);
    this.#admitWaiting();
    await Promise.all(this.#exits(test));
  }

  #take(seat: Seat): Slot | undefined {
    const key = seatKey(seat);
    const slot = this.#slots.get(key) ?? this.#open(seat);
    if (!slot) return undefined;
    clearTimeout(slot.idleTimer);
    slot.users += 1;
    this.#slots.delete(key);
    this.#slots.set(key, slot);
    return slot;
  }

  #open(seat: Seat): Slot | undefined {
    if (this.#slots.size >= this.limits.capacity) {
      const idle = [...this.#slots.values()].find((slot) => slot.users === 0);
      if (!idle) return undefined;
      this.#stop(idle);
    }
    // Two processes must never share a transcript, and those on their way out count towards the cap.
    const isFull = this.size >= this.limits.capacity;
    const ahead = this.#exits((other) => isFull || seatKey(other) === seatKey(seat));
    const start = (): Promise<Session> =>
      this.#leaving.has(slot) ? Promise.reject(new TurnFailure('cli_stopped')) : this.start(seat);
    const session = Promise.all(ahead).then(() => this.#starts.run(seat.identity, start));
    const slot: Slot = { ...seat, users: 0, session };
    const vacate = (): void => {
      this.#remove(slot);
      this.#admitWaiting();
    };
    session.then(({ ended }) => ended.then(vacate), vacate);
    return slot;
  }

  #release(slot: Slot): void {
    slot.users -= 1;
    if (slot.users > 0 || this.#slots.get(seatKey(slot)) !== slot) return;
    if (slot.spent) this.#stop(slot);
    else slot.idleTimer = setTimeout(() => this.#stop(slot), this.limits.idleMs);
    this.#admitWaiting();
  }

  #remove(slot: Slot): boolean {
    clearTimeout(slot.idleTimer);
    return this.#slots.get(seatKey(slot)) === slot && this.#slots.delete(seatKey(slot));
  }

  #stop(slot: Slot): void {
    if (!this.#remove(slot)) return;
    const exit = slot.session.then(
      (session) => session.close(),
      // It never started, and whoever wanted it has been told.
      () => {},
    );
    this.#leaving.set(slot, exit);
    exit.then(() => this.#leaving.delete(slot));
  }

  #exits(test: (seat: Seat) => boolean): Promise<void>[] {
    return [...this.#leaving].filter(([slot]) => test(slot)).map(([, exit]) => exit);
  }

  #waitForRoom(seat: Seat, { signal, onWait }: Waiter): Promise<Slot> {
    onWait?.();
    return new Promise((resolve, reject) => {
      const leave = (): void => {
        this.#waiting.delete(admit);
        reject(signal.reason);
      };
      const admit = (): boolean => {
        const slot = this.#take(seat);
        if (!slot) return false;
        signal.removeEventListener('abort', leave);
        resolve(slot);
        return true;
      };
      signal.addEventListener('abort', leave);
      this.#waiting.add(admit);
    });
  }

  #admitWaiting(): void {
    for (const admit of this.#waiting) {
      if (!admit()) return;
      this.#waiting.delete(admit);
    }
  }
}
