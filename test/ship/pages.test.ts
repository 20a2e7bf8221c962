import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import express from 'express';
import { afterAll, describe, expect, onTestFinished, test } from 'vitest';
import { approveAs } from '../../src/demo/smoke/approve-as.js';
import { startSampleGuard } from '../../src/guard/sample/start-sample-guard.js';
import { listen } from '../../src/http/listen.js';
import { startDocumentHost } from '../guard/document-host.js';
import { MAIN, startBot } from '../support/bot.js';
import { launchBrowser } from '../support/browser.js';
import { scratchDir } from '../support/scratch.js';
import { ask, beginSignIn, linkOn, open1on1 } from '../support/steps.js';

function pages(url, dir = scratchDir()) {
  const result = spawnSync(process.execPath, [MAIN, 'pages', '--url', url, dir], { encoding: 'utf8' });
  const settings = [...result.stdout.matchAll(/^(SLAUDE_\w+)=(.*)$/gm)].map((match) => match.slice(1));
  const read = (name) => readFileSync(join(dir, name), 'utf8');
  return { ...result, dir, read, env: Object.fromEntries(settings) };
}

describe('the command', () => {
  test.each([
    ['https://Example.com/slaude', 'index.html', 'https://example.com/slaude/'],
    ['https://example.com/slaude/done.html', 'done.html', 'https://example.com/slaude/done.html'],
  ])('%s is written as %s, beside a document that names it', (url, file, redirect) => {
    const { dir, env, read } = pages(url);
    const clientId = 'https://example.com/slaude/client-metadata.json';
    expect(readdirSync(dir)).toEqual(['client-metadata.json', file]);
    expect(env).toEqual({ SLAUDE_OAUTH_REDIRECT_URL: redirect, SLAUDE_OAUTH_CLIENT_METADATA_URL: clientId });
    expect(JSON.parse(read('client-metadata.json'))).toMatchObject({
      client_id: clientId,
      redirect_uris: [redirect, 'http://localhost/callback', 'http://127.0.0.1/callback'],
      token_endpoint_auth_method: 'none',
    });
  });

  test.each(['example.com/slaude', 'http://example.com/', 'https://example.com/?a=1'])(
    'refuses %s',
    (url) => {
      const { status, stderr, dir } = pages(url);
      expect([status, readdirSync(dir)]).toEqual([1, []]);
      expect(stderr).toContain('--url must be the https address');
    },
  );

  test('replaces its own files, and nobody else’s', () => {
    const { dir, read } = pages('https://old.example.com/');
    expect(pages('https://new.example.com/', dir).status).toBe(0);
    writeFileSync(join(dir, 'index.html'), '<h1>Our team uses slaude</h1>');
    expect(pages('https://newer.example.com/', dir).stderr).toContain(
      'index.html exists and is not slaude’s',
    );
    expect(read('index.html')).toBe('<h1>Our team uses slaude</h1>');
    expect(read('client-metadata.json')).toContain('https://new.example.com/');
  });

  test('a server that reads the document accepts the page and any loopback port', async () => {
    const { env, read } = pages('https://example.com/slaude/');
    const { SLAUDE_OAUTH_REDIRECT_URL: page, ...documentOnly } = env;
    const host = await startDocumentHost();
    host.documents.set(env.SLAUDE_OAUTH_CLIENT_METADATA_URL, JSON.parse(read('client-metadata.json')));
    const guard = await startSampleGuard({ port: 0, createFetch: host.createFetch });
    const bot = await startBot({ servers: { work: guard.url }, start: false });
    onTestFinished(() => Promise.all([bot.close(), guard.close(), host.close()]));

    for (const [settings, redirect] of [
      [env, page],
      [documentOnly, 'http://localhost:'],
    ]) {
      const { stdout } = await bot.run(['connect', 'work'], {
        env: settings,
        answer: (link) => approveAs(link, 'Alice'),
      });
      expect(stdout).toContain(`redirect_uri=${encodeURIComponent(redirect)}`);
      expect(stdout).toContain('Connected to work');
      expect(bot.grants()[0].clientId).toBe(env.SLAUDE_OAUTH_CLIENT_METADATA_URL);
    }
  });
});

describe('the page, on a phone', async () => {
  const site = scratchDir();
  const host = await listen(express().use('/slaude', express.static(site)));
  const url = `http://localhost:${host.port}/slaude/`;
  const { env } = pages(url, site);
  const browser = await launchBrowser();
  afterAll(() => Promise.all([browser.close(), host.close()]));

  async function openTab(options = {}) {
    const permissions = ['clipboard-read', 'clipboard-write'];
    const tab = await browser.newPage({ viewport: { width: 360, height: 700 }, permissions, ...options });
    onTestFinished(() => tab.close());
    return tab;
  }

  test('carries a sign-in from the provider back to Slack, and sends nothing anywhere', async () => {
    const guard = await startSampleGuard({ port: 0 });
    const bot = await startBot({ servers: { work: guard.url }, env });
    onTestFinished(() => Promise.all([bot.close(), guard.close()]));
    const { alice } = bot;
    const thread = await open1on1(alice);
    const card = await beginSignIn(alice, thread, 'work');

    const tab = await openTab();
    await tab.goto(linkOn(card));
    await tab.getByRole('button', { name: 'Alice' }).click();
    await tab.getByLabel('Support').check();
    const [requests, complaints] = [[], []];
    tab.on('request', (request) => request.method() === 'GET' && requests.push(request.url()));
    tab.on('console', (message) => complaints.push(message.text()));
    await tab.locator('button[value=approve]').click();
    await tab.getByRole('button', { name: 'Copy address' }).click();
    await tab.getByText('Copied.').waitFor();
    const copied = await tab.evaluate(() => navigator.clipboard.readText());
    expect(await tab.innerText('main')).toContain('Paste it only if you pressed Connect yourself');
    expect(await tab.evaluate(() => document.documentElement.scrollWidth)).toBe(360);
    expect([requests, complaints]).toEqual([[copied], []]);

    await alice.click(card, 'Paste address');
    await alice.waitForModal('Address');
    await alice.submit(copied);
    await alice.waitFor('Connected to work', thread);
    expect((await ask(alice, thread, 'whoami')).text).toContain('You are Alice');
  });

  test('shows a provider’s error as text, and its policy stops any request', async () => {
    const tab = await openTab();
    const description = '<img src=x> & <b>ask an admin</b>';
    await tab.goto(
      `${url}?${new URLSearchParams({ error: 'access_denied', error_description: description })}`,
    );
    expect(await tab.title()).toBe('The sign-in did not go through');
    expect(await tab.innerText('main')).toContain(`access_denied: ${description}`);
    await expect(tab.evaluate(() => fetch(location.href))).rejects.toThrow();
    expect(await tab.getAttribute('meta[name=referrer]', 'content')).toBe('no-referrer');
  });

  test('has nothing to copy without a code, and still helps without a clipboard or scripts', async () => {
    const tab = await openTab({ permissions: [] });
    await tab.goto(url);
    expect([await tab.title(), await tab.getByRole('button').count()]).toEqual([
      'There is nothing to copy',
      0,
    ]);

    await tab.addInitScript(() => delete Navigator.prototype.clipboard);
    await tab.goto(`${url}?code=abc&state=xyz`);
    await tab.getByRole('button').click();
    await tab.getByText('Copy the selected address yourself').waitFor();
    expect(await tab.evaluate(() => String(getSelection()))).toBe(tab.url());

    const plain = await openTab({ javaScriptEnabled: false });
    await plain.goto(tab.url());
    expect(await plain.innerText('main')).toContain('Copy this page’s address');
  });
});
