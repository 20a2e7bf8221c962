import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';

const MAIN = fileURLToPath(new URL('../../cli/main.js', import.meta.url));
const TIME_LIMIT_MS = 180_000;

/** One run of the real `slaude` command. */
export class SlaudeCommand {
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #closed: Promise<unknown>;
  readonly #lines: string[] = [];

  constructor(args: string[], options: { cwd: string; env: NodeJS.ProcessEnv }) {
    this.#child = spawn(process.execPath, [MAIN, ...args], {
      ...options,
      timeout: TIME_LIMIT_MS,
      killSignal: 'SIGKILL',
    });
    this.#closed = once(this.#child, 'close');
    for (const stream of [this.#child.stdout, this.#child.stderr]) {
      createInterface(stream).on('line', (line) => {
        this.#lines.push(line);
        this.#child.emit('line');
      });
    }
  }

  /** The first line of its output that matches. */
  line(pattern: RegExp): Promise<string> {
    return new Promise((resolve, reject) => {
      const look = (): void => {
        const found = this.#lines.find((line) => pattern.test(line));
        if (found) resolve(found);
      };
      this.#child.on('line', look);
      look();
      this.#closed.then(() => reject(this.#failure()), reject);
    });
  }

  type(text: string): void {
    this.#child.stdin.end(`${text}\n`);
  }

  async succeeds(): Promise<void> {
    await this.#closed;
    if (this.#child.exitCode !== 0) throw this.#failure();
  }

  async stop(): Promise<void> {
    this.#child.kill();
    await this.#closed;
  }

  #failure(): Error {
    const { exitCode, signalCode } = this.#child;
    return new Error([`slaude ended with ${exitCode ?? signalCode}:`, ...this.#lines].join('\n'));
  }
}
