import { expect, test } from 'vitest';
import { readSettings } from '../../src/config/settings.js';

const read = (env) => readSettings({ HOME: '/home/op', ...env });

test('empty means unset, and the defaults keep to loopback', () => {
  const settings = read({
    SLAUDE_HOME: '',
    SLAUDE_HEALTH_PORT: ' ',
    SLAUDE_OAUTH_REDIRECT_URL: '',
    SLAUDE_MANAGERS: '',
  });
  expect(settings).toMatchObject({
    home: { path: '/home/op/.slaude' },
    SLAUDE_HEALTH_PORT: 8080,
    SLAUDE_HEALTH_HOST: '127.0.0.1',
    SLAUDE_OAUTH_REDIRECT_URL: undefined,
    SLAUDE_MANAGERS: [],
  });
});

test.each([
  ['40100-40102', [40100, 40101, 40102]],
  [' 40100 – 40101 ', [40100, 40101]],
  ['5000, 6000-6001,5000,', [5000, 6000, 6001]],
])('the ports %j are read as typed', (text, ports) => {
  expect(read({ SLAUDE_OAUTH_LOOPBACK_PORTS: text }).SLAUDE_OAUTH_LOOPBACK_PORTS).toEqual(ports);
});

test.each([
  ['SLACK_BOT_TOKEN', 'xapp-swapped'],
  ['SLACK_APP_TOKEN', 'xoxb-swapped'],
  ['SLACK_API_URL', 'slack.test'],
  ['SLAUDE_HOME', '~'],
  ['SLAUDE_MANAGERS', '@alice'],
  ['SLAUDE_HEALTH_PORT', '80800'],
  ['SLAUDE_OAUTH_REDIRECT_URL', 'http://pages.test/callback'],
  ['SLAUDE_OAUTH_CLIENT_METADATA_URL', 'https://pages.test'],
  ['SLAUDE_OAUTH_LOOPBACK_PORTS', '50-40'],
  ['SLAUDE_OAUTH_LOOPBACK_PORTS', '1-2-3'],
  ['SLAUDE_OAUTH_LOOPBACK_PORTS', 'any'],
  ['SLAUDE_OAUTH_LOOPBACK_HOST', 'http://0.0.0.0'],
  ['SLAUDE_MAX_PROCESSES', '1.5'],
])('%s=%s is refused by name, without repeating it', (name, value) => {
  expect(() => read({ [name]: value })).toThrow(new RegExp(`^${name} `));
  if (value.length > 3) expect(() => read({ [name]: value })).not.toThrow(value);
});
