import { spawnSync } from 'node:child_process';
import { copyFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, inject } from 'vitest';

export const CHECKOUT = join(__dirname, '../..');

// As in a user's shell: nothing of the npm script that runs these tests.
const USER_ENV = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^(npm_|INIT_CWD|NODE_PATH)/.test(name)),
);

export function attempt(cwd, program, args, { env, ...options } = {}) {
  const { status, stdout, stderr, error } = spawnSync(program, args, {
    cwd,
    encoding: 'utf8',
    env: { ...USER_ENV, ...env },
    ...options,
  });
  return { status, stdout, output: `${error ?? ''}${stdout}${stderr}` };
}

export function run(...call) {
  const { status, stdout, output } = attempt(...call);
  expect(status, output).toBe(0);
  return stdout;
}

/** An empty project that holds the main job. */
export function newProject(name) {
  const directory = join(inject('workspace'), name);
  mkdirSync(directory);
  writeFileSync(join(directory, 'package.json'), '{ "private": true }');
  copyFileSync(join(__dirname, 'main-job.mjs'), join(directory, 'main-job.mjs'));
  return directory;
}

export function projectWith(name, ...installArguments) {
  const directory = newProject(name);
  run(directory, 'npm', ['install', '--ignore-scripts', ...installArguments]);
  return directory;
}

/** Runs the main job with nothing on the PATH, so with no compiler. Returns the backends that it used. */
export function runMainJob(directory, program = process.execPath, args = [], options = {}) {
  const stdout = run(directory, program, [...args, 'main-job.mjs'], { ...options, env: { PATH: '', ...options.env } });
  const { restored, backends } = JSON.parse(stdout);
  expect(restored).toBe(backends.length);
  expect(backends).toContain('isal');
  return backends;
}
