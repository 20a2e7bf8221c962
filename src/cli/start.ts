import { loadEnv } from '../config/load-env.js';
import { startBot } from './start-bot.js';

export async function start(): Promise<void> {
  const stopRequested = new Promise((resolve) => process.on('SIGTERM', resolve).once('SIGINT', resolve));
  const bot = await startBot(loadEnv(process.env));
  await stopRequested;
  await bot.stop();
  // A request to a provider that hangs would keep the process for its whole time limit.
  process.exit();
}
