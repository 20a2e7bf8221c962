import { ConfigError } from '../config/config-error.js';
import { appManifest, EVENTS_PATH } from '../slack/manifest.js';

export function manifest({ url }: { url?: string }): void {
  if (url !== undefined && URL.parse(url)?.protocol !== 'https:') {
    throw new ConfigError(
      '--url must be the https address at which Slack reaches slaude, such as https://slaude.example.com',
    );
  }
  console.log(JSON.stringify(appManifest(url?.replace(/\/*$/, EVENTS_PATH)), null, 2));
}
