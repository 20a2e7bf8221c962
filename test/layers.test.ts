import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';

const BASE = ['config', 'db', 'http'];

// As docs/architecture.md states them. `cli` may import anything.
const MAY_IMPORT = {
  slack: [...BASE, 'threads', 'connect', 'agent'],
  threads: BASE,
  connect: [...BASE, 'oauth', 'store'],
  oauth: ['config', 'http'],
  store: ['config', 'http'],
  agent: BASE,
  ops: BASE,
  guard: BASE,
  demo: BASE,
  config: BASE,
  db: BASE,
  http: [],
};

test('imports go one way', () => {
  const files = readdirSync('src', { recursive: true }).filter((file) => file.endsWith('.ts'));
  const imports = files.flatMap((file) =>
    [...readFileSync(join('src', file), 'utf8').matchAll(/(?:from |import\()'(\.[^']+)'/g)].map(
      ([, path]) => ({
        file,
        from: file.split('/')[0],
        to: join(dirname(file), path).split('/')[0],
      }),
    ),
  );
  expect(imports.length).toBeGreaterThan(files.length);
  expect(
    imports.filter(({ from, to }) => from !== 'cli' && from !== to && !MAY_IMPORT[from].includes(to)),
  ).toEqual([]);
});
