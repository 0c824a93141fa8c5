import { existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { beforeAll, describe, expect, inject, test } from 'vitest';
import { attempt, CHECKOUT, newProject, projectWith, run, runMainJob } from './projects.js';

const { exports: EXPORTS } = JSON.parse(readFileSync(join(CHECKOUT, 'package.json'), 'utf8'));
const ENTRIES = Object.keys(EXPORTS)
  .filter((path) => !path.endsWith('.json'))
  .map((path) => `shardsmith${path.slice(1)}`);
const node = (directory, source, options) =>
  run(directory, process.execPath, ['--input-type=module', '-e', source], options);
const cli = (directory, ...args) => attempt(directory, join(directory, 'node_modules/.bin/shardsmith'), args);

function filesUnder(directory) {
  const entries = readdirSync(directory, { recursive: true, withFileTypes: true });
  return entries.filter((entry) => entry.isFile()).map((entry) => join(entry.parentPath, entry.name));
}

function installedMiB(directory) {
  return filesUnder(join(directory, 'node_modules')).reduce((sum, path) => sum + statSync(path).size, 0) / 2 ** 20;
}

test('publint and arethetypeswrong accept the package', () => {
  run(CHECKOUT, 'npx', ['publint', '--strict', inject('tarball')]);
  run(CHECKOUT, 'npx', ['attw', inject('tarball')]);
});

describe('installed with scripts off, under a path with spaces', () => {
  let project;
  beforeAll(() => {
    project = projectWith('my project é', inject('tarball'));
    console.log(`Installed size: ${installedMiB(project).toFixed(1)} MiB`);
  });

  test('it runs the main job, and carries the licences', () => {
    runMainJob(project);
    expect(readFileSync(join(project, 'node_modules/shardsmith/NOTICE'), 'utf8')).toContain('Intel Corporation');
    expect(existsSync(join(project, 'node_modules/shardsmith/LICENSE'))).toBe(true);
  });

  test('the command and the store work', () => {
    expect(cli(project, '--help')).toMatchObject({ status: 0, stdout: expect.stringContaining('encode') });
    for (const args of [
      ['init', 'store'],
      ['put', 'store', 'key', 'package.json'],
    ])
      expect(cli(project, 'store', ...args).status).toBe(0);
    expect(cli(project, 'store', 'get', 'store', 'key', '--out', '-').stdout).toContain('shardsmith');
  });

  test('import and require give the same things, from every entry', () => {
    const source = `
      import { createRequire } from 'node:module';
      for (const entry of ${JSON.stringify(ENTRIES)}) {
        const [imported, required] = [await import(entry), createRequire(process.cwd() + '/')(entry)];
        const names = Object.keys(required);
        if (names.length > 0 && names.every((name) => imported[name] === required[name])) console.log(entry);
      }`;
    expect(node(project, source).trim().split('\n')).toEqual(ENTRIES);
  });

  test('the main entry loads no dependency but the loader of the addon', () => {
    const loaded = JSON.parse(
      run(project, process.execPath, ['-p', "require('shardsmith'), JSON.stringify(Object.keys(require.cache))"]),
    );
    expect(new Set(loaded.map((path) => /node_modules\/([^/]+)/.exec(path)[1]))).toEqual(
      new Set(['shardsmith', 'node-gyp-build']),
    );
  });

  test('two workers run it at once, and the process exits by itself', () => {
    const source = `
      import { Worker } from 'node:worker_threads';
      import 'shardsmith';
      for (let i = 0; i < 2; i++) new Worker('./main-job.mjs', { execArgv: [] });`;
    expect(node(project, source, { timeout: 60_000 }).match(/"restored":[1-9]/g)).toHaveLength(2);
  });

  test('its types compile strictly, as ES module and as CommonJS, without the types of its dependencies', () => {
    run(project, 'npm', ['install', '--ignore-scripts', '--no-save', '@types/node@20']);
    const source = `${ENTRIES.map((entry, i) => `export * as entry${i} from '${entry}';`).join('\n')}
      import { createCoder } from 'shardsmith';
      // @ts-expect-error A spec is a string.
      createCoder(6);`;
    for (const file of ['use.mts', 'use.cts']) writeFileSync(join(project, file), source);
    const flags = ['--noEmit', '--strict', '--module', 'nodenext', '--types', 'node'];
    run(project, join(CHECKOUT, 'node_modules/.bin/tsc'), [...flags, 'use.mts', 'use.cts']);
  });

  test('bundled with the package external it works, and with it inlined the error says what to do', () => {
    const bundle = (outfile, options) =>
      buildSync({ absWorkingDir: project, bundle: true, platform: 'node', outfile, ...options });
    bundle('external/main-job.mjs', { entryPoints: ['main-job.mjs'], format: 'esm', external: ['shardsmith'] });
    runMainJob(join(project, 'external'));
    bundle('inlined/out.cjs', { stdin: { contents: "require('shardsmith')", resolveDir: project } });
    expect(attempt(project, process.execPath, ['inlined/out.cjs']).output).toMatch(/ERR_ADDON_LOAD/);
    expect(attempt(project, process.execPath, ['inlined/out.cjs']).output).toMatch(/mark shardsmith as external/);
  });

  test.skipIf(process.getuid?.() !== 0)('another user, who cannot write to it, can run it', () => {
    runMainJob(project, process.execPath, [], { uid: 65_534, gid: 65_534 });
  });

  test('no dependency has an install script that it needs', () => {
    const lock = JSON.parse(readFileSync(join(project, 'package-lock.json'), 'utf8'));
    const scripted = Object.entries(lock.packages).filter(([, { hasInstallScript }]) => hasInstallScript);
    // Its script only looks for the binary that it ships. The store test above ran without it.
    expect(['node_modules/@photostructure/sqlite']).toEqual(expect.arrayContaining(scripted.map(([path]) => path)));
  });
});

describe('installed without the optional dependencies', () => {
  let project;
  beforeAll(() => {
    project = projectWith('lean', '--omit=optional', inject('tarball'));
    console.log(`Installed size without the optional dependencies: ${installedMiB(project).toFixed(1)} MiB`);
  });

  test('it is under 8 MiB, and the coder and the file commands work', () => {
    expect(installedMiB(project)).toBeLessThan(8);
    runMainJob(project);
    for (const args of [['--help'], ['encode', 'package.json', '--out', 'shards'], ['repair', 'shards']]) {
      expect(cli(project, ...args), args[0]).toMatchObject({ status: 0 });
    }
  });

  test('the store names the packages to install', () => {
    expect(cli(project, 'store', 'init', 'store')).toMatchObject({
      status: 4,
      output: expect.stringMatching(/npm install.*sqlite/),
    });
    expect(cli(project, 'store', 'ls', 'postgres://127.0.0.1:1/none')).toMatchObject({
      status: 4,
      output: expect.stringMatching(/npm install.*\bpg\b/),
    });
  });

  test('on musl, or with no binary, the error names the platform and the remedy', () => {
    const load = (env) => attempt(project, process.execPath, ['-e', "require('shardsmith')"], { env }).output;
    expect(load({ LIBC: 'musl' })).toMatch(/ERR_ADDON_LOAD/);
    rmSync(join(project, 'node_modules/shardsmith/prebuilds'), { recursive: true });
    expect(load()).toMatch(new RegExp(`${process.platform}-${process.arch}.*install it from its git repository`));
  });
});

test('pnpm installs it', () => {
  const [tools, project] = [projectWith('pnpm', 'pnpm@10'), newProject('with-pnpm')];
  run(project, join(tools, 'node_modules/.bin/pnpm'), ['add', '--store-dir', join(tools, 'store'), inject('tarball')]);
  runMainJob(project);
  expect(cli(project, 'store', 'init', 'store').status).toBe(0);
});

test('installed from a git URL, it builds from source', () => {
  const project = newProject('from-git');
  run(project, 'npm', ['install', `git+file://${CHECKOUT}`]);
  runMainJob(project);
});
