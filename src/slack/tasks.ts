import type { Logger } from '../config/create-logger.js';

/** Work that goes on after its event was acknowledged: logged if it fails, and awaited at shutdown. */
export class Tasks {
  readonly #running = new Set<Promise<void>>();
  readonly #tails = new Map<string, Promise<void>>();

  constructor(private readonly log: Logger) {}

  run(work: () => Promise<unknown>): Promise<void> {
    const task: Promise<void> = work()
      .then(
        () => {},
        (err) => this.log.error({ err }, 'a task failed'),
      )
      .finally(() => this.#running.delete(task));
    this.#running.add(task);
    return task;
  }

  /** Starts when all earlier work of the same key is done. */
  inOrder(key: string, work: () => Promise<unknown>): Promise<void> {
    const earlier = this.#tails.get(key) ?? Promise.resolve();
    const task = this.run(() => earlier.then(work));
    this.#tails.set(key, task);
    return task.then(() => {
      if (this.#tails.get(key) === task) this.#tails.delete(key);
    });
  }

  async idle(): Promise<void> {
    while (this.#running.size > 0) await Promise.all(this.#running);
  }
}
