import { loadEnv } from '../config/load-env.js';
import { startBot } from './start-bot.js';

export async function start(): Promise<void> {
  // Not `once`: under npm a Ctrl-C arrives twice, and the second would cut the drain short.
  const stopRequested = new Promise((resolve) => process.on('SIGTERM', resolve).on('SIGINT', resolve));
  const bot = await startBot(loadEnv(process.env));
  await stopRequested;
  await bot.stop();
  // A request to a provider that hangs would keep the process for its whole time limit.
  process.exit();
}
