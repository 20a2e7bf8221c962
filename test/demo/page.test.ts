import { WebClient } from '@slack/web-api';
import { request } from 'undici';
import { expect, onTestFinished, test } from 'vitest';
import { startPage } from '../../src/demo/page/start-page.js';
import { startLocalSlack } from '../../src/demo/slack/local-slack.js';
import { launchBrowser } from '../support/browser.js';

async function start() {
  const slack = await startLocalSlack();
  const alice = slack.addPerson({ name: 'Alice' });
  const { url, close } = await startPage(slack, { people: [alice], live: false, port: 0 });
  onTestFinished(() => Promise.all([close(), slack.close()]));
  return { slack, alice, url };
}

test('only the page itself can send a message', async () => {
  const { alice, url } = await start();
  const send = async (headers) => {
    const { statusCode } = await request(`${url}act?person=Alice&tab=channel`, {
      method: 'POST',
      headers: { 'content-type': 'application/json', ...headers },
      body: JSON.stringify({ do: 'say', text: 'hello' }),
    });
    return statusCode;
  };

  expect(await send({ origin: 'https://elsewhere.example' })).toBe(403);
  expect(await send({ origin: 'http://localhost:1' })).toBe(403);
  expect(await send({ 'sec-fetch-site': 'cross-site' })).toBe(403);
  expect(await send({ host: 'localhost.example', origin: 'http://localhost.example' })).toBe(403);
  expect(alice.sees()).toEqual([]);
  expect(await send({ origin: new URL(url).origin })).toBe(204);
  expect(alice.sees()).toHaveLength(1);
});

test('text from a model or a person stays text', async () => {
  const { slack, alice, url } = await start();
  const markup = '<pre><img src=x></pre> <script>1</script>';
  const client = new WebClient(slack.env.SLACK_BOT_TOKEN, { slackApiUrl: slack.env.SLACK_API_URL });
  alice.say(`*typed* ${markup}`);
  await client.chat.postMessage({
    channel: slack.channel,
    markdown_text: `**answered** ${markup}\n\n${markup} [bad](javascript:1) ![picture](https://example.com/a.png)`,
  });
  const browser = await launchBrowser();
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  await page.goto(url);

  const messages = page.locator('#messages');
  await messages.locator('strong', { hasText: 'answered' }).waitFor();
  expect((await messages.innerText()).split(markup)).toHaveLength(4);
  expect(await messages.locator('img, script, pre').count()).toBe(0);
  expect(await messages.locator('a').allInnerTexts()).toEqual(['picture']);
});
