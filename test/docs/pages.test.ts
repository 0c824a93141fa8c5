import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, test } from 'vitest';
import { scratchDirectory } from '../support/files.js';

const ROOT = join(__dirname, '../..');
const PAGES = [
  'README.md',
  ...readdirSync(join(ROOT, 'docs'))
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
];
const read = (page) => readFileSync(join(ROOT, page), 'utf8');
const withoutCode = (text) => text.replace(/^```.*?^```/gms, '');

function anchorsOf(page) {
  const headings = [...withoutCode(read(page)).matchAll(/^#+ (.*)/gm)];
  return headings.map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );
}

describe.each(PAGES)('%s', (page) => {
  const examples = [...read(page).matchAll(/^```js\n(.*?)^```/gms)].map(([, source], i) => [i + 1, source]);
  test.each(examples)('example %i runs', async (_, source) => {
    const cwd = scratchDirectory();
    mkdirSync(join(cwd, 'node_modules'));
    symlinkSync(ROOT, join(cwd, 'node_modules/shardsmith'), 'junction');
    writeFileSync(join(cwd, 'example.mjs'), source);
    expect(source).toMatch(/\bassert\b/);
    await promisify(execFile)(process.execPath, ['example.mjs'], { cwd, timeout: 60_000 });
  });

  test('its links lead somewhere', () => {
    const links = [...withoutCode(read(page)).matchAll(/\]\(([^):]+)\)/g)].map(([, link]) => link);
    const broken = links.filter((link) => {
      const [path, anchor] = link.split('#');
      const linked = path ? join(dirname(page), path) : page;
      return !existsSync(join(ROOT, linked)) || (anchor !== undefined && !anchorsOf(linked).includes(anchor));
    });
    expect(broken).toEqual([]);
  });
});

test('the README lists every page', () => {
  expect(PAGES.slice(1).filter((page) => !read('README.md').includes(`(${page})`))).toEqual([]);
});
