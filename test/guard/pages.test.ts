import { join } from 'node:path';
import { decodeJwt } from 'jose';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { startSampleGuard } from '../../src/guard/sample/start-sample-guard.js';
import { listen } from '../../src/http/listen.js';
import { launchBrowser } from '../support/browser.js';
import { scratchDir } from '../support/scratch.js';
import { configureGuard, spawnGuard } from './configured-guard.js';
import { callTool, TestClient } from './test-client.js';

let appPage = 'Back in the app';
const setup = await configureGuard(scratchDir(), {}, { accounts: { eve: { email: 'eve@other.example' } } });
const [browser, guard, sample, app] = await Promise.all([
  launchBrowser(),
  spawnGuard('--config', setup.configPath),
  startSampleGuard({ port: 0 }),
  listen((_request, response) => response.writeHead(200, { 'content-type': 'text/html' }).end(appPage)),
]);
afterAll(() => Promise.all([browser.close(), guard.stop(), sample.close(), app.close(), setup.idp.close()]));
const redirect_uri = `http://localhost:${app.port}/callback`;

async function open(url, account = undefined) {
  const context = await browser.newContext({ permissions: ['clipboard-read', 'clipboard-write'] });
  onTestFinished(() => context.close());
  const page = await context.newPage();
  await page.goto(url);
  if (account) {
    await page.getByLabel('Account').fill(account);
    await press(page, 'Sign in');
  }
  return page;
}

async function press(page, name) {
  await Promise.all([page.waitForEvent('load'), page.getByRole('button', { name }).click()]);
}

/** Returns the page's words, having checked that it fits a phone. Set SCREENSHOTS to a folder to see it. */
async function look(page, name) {
  for (const width of [360, 1100]) {
    await page.setViewportSize({ width, height: 800 });
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(width);
    if (process.env.SCREENSHOTS) {
      await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}-${width}.png`), fullPage: true });
    }
  }
  return page.locator('main').innerText();
}

test('a person signs in, chooses a team, approves, then moves and revokes the grant', async () => {
  const client = await TestClient.register(guard.url, { client_name: 'Notes <b>app</b>' });
  const page = await open(client.link({ redirect_uri }), 'alice');
  const consent = await look(page, 'consent');
  for (const words of [
    'Notes <b>app</b>',
    `localhost:${app.port}`,
    'Read and make changes',
    'Invoices',
    'registered itself',
  ]) {
    expect(consent).toContain(words);
  }
  await page.getByLabel('Finance').check();
  await press(page, 'Approve');
  const first = (await client.redeem(new URL(page.url()).searchParams.get('code'), { redirect_uri })).body;
  expect(decodeJwt(first.access_token).team).toBe('finance');

  await page.goto(setup.origin);
  expect(await look(page, 'grants')).toContain('Notes <b>app</b>');
  await page.getByRole('combobox').selectOption('Support');
  await press(page, 'Change team');
  expect(await look(page, 'grants-moved')).toContain('Team changed');
  const second = (await client.refresh(first.refresh_token)).body;
  expect(decodeJwt(second.access_token).team).toBe('support');

  await press(page, 'Disconnect');
  expect(await look(page, 'grants-empty')).toContain('no connected apps');
  expect((await client.refresh(second.refresh_token)).body.error).toBe('invalid_grant');
});

test('a client with no browser gets its code pasted from our page', async () => {
  const ours = { redirect_uri: new URL('/code', sample.url).href };
  const client = await TestClient.register(sample.url, { redirect_uris: [ours.redirect_uri] });
  const page = await open(client.link(ours));
  expect(await look(page, 'picker')).toContain('Team bot');
  await press(page, 'Bob');
  expect(await look(page, 'consent-one-team')).toContain('A code that you paste');
  await press(page, 'Approve');
  await look(page, 'code');
  await page.getByRole('button', { name: 'Copy' }).click();
  await page.getByRole('button', { name: 'Copied' }).waitFor();
  const { body } = await client.redeem(await page.evaluate(() => navigator.clipboard.readText()), ours);
  expect(await callTool(sample.url, body.access_token, 'whoami')).toContain('Bob');

  await page.goto(`${ours.redirect_uri}?code=Call+this+number&error_description=Call+this+number`);
  expect(await look(page, 'code-refused')).not.toContain('Call this number');
});

test('dead ends say what to do next', async () => {
  const client = await TestClient.register(guard.url);
  const page = await open(client.link({ redirect_uri }), 'eve');
  expect(await look(page, 'no-team')).toContain('Ask your administrator');
  await press(page, 'Back to the app');
  expect(new URL(page.url()).searchParams.get('error')).toBe('access_denied');
  await page.goto(client.link({ client_id: 'forgotten' }));
  expect(await look(page, 'bad-link')).toContain('connect again');
  const site = { redirect_uri: 'https://app.example/callback' };
  const web = await TestClient.register(guard.url, { redirect_uris: [site.redirect_uri] });
  await page.goto(web.link({ ...site, code_challenge: undefined }));
  expect(await look(page, 'bad-request')).toContain('at app.example, go back there');
});

test('another origin can neither frame the consent page nor submit its form', async () => {
  const link = (await TestClient.register(guard.url)).link({ redirect_uri });
  const page = await open(link, 'alice');
  // Another port of the same host: the browser sends it our cookie, so only the origin check is left.
  appPage = `<meta name="referrer" content="no-referrer"><iframe src="${link}"></iframe>
    <form method="post" action="${link}"><input name="account" value="alice"><input name="team" value="support">
    <button name="decision" value="approve">Send</button></form>`;
  await page.goto(redirect_uri);
  expect(page.frames()[1].url()).toMatch(/^chrome-error:/);
  await press(page, 'Send');
  expect(await look(page, 'other-site')).toContain('That came from another site');
});
