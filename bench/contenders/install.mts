import { copyFileSync, existsSync, mkdirSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { cacheDirectory, run } from '../../scripts/commands.mjs';
import { borrowPackage } from '../../scripts/debian.mjs';
import { PEER_BUILDS, PEER_SOURCES } from '../harness/paths.mjs';
import type { Context } from '../harness/suite.mjs';

const HADOOP_VERSION = '3.5.0';

/** What each installer leaves. */
export const INSTALLED = {
  klauspost: join(PEER_BUILDS, 'klauspost/peer'),
  hadoop: join(PEER_BUILDS, 'hadoop'),
  zfec: join(PEER_BUILDS, 'zfec/bin'),
  par2: join(cacheDirectory, 'tools/par2/usr/bin/par2'),
};

/** Builds in an empty folder, and leaves none that could pass for a finished install. */
async function buildIn(name: string, build: (directory: string) => unknown): Promise<void> {
  const directory = join(PEER_BUILDS, name);
  rmSync(directory, { recursive: true, force: true });
  mkdirSync(directory, { recursive: true });
  try {
    await build(directory);
  } catch (error) {
    rmSync(directory, { recursive: true, force: true });
    throw error;
  }
}

export const INSTALLERS = {
  npm: async () => {
    // With Node's own headers, node-gyp downloads nothing.
    const env = { ...process.env, npm_config_nodedir: resolve(process.execPath, '../..') };
    run('npm', ['ci'], { cwd: PEER_SOURCES, env });
  },

  klauspost: () =>
    buildIn('klauspost', (cwd) => {
      copyFileSync(join(PEER_SOURCES, 'klauspost.go'), join(cwd, 'main.go'));
      run('go', ['mod', 'init', 'peer'], { cwd });
      run('go', ['get', 'github.com/klauspost/reedsolomon@latest'], { cwd });
      run('go', ['build', '-buildvcs=false', '-o', INSTALLED.klauspost], { cwd });
    }),

  hadoop: () =>
    buildIn('hadoop', (cwd) => {
      const hadoop = ['api', 'runtime'].map((part) => `org.apache.hadoop:hadoop-client-${part}:${HADOOP_VERSION}`);
      for (const artifact of [...hadoop, 'org.slf4j:slf4j-api:1.7.36', 'org.slf4j:slf4j-nop:1.7.36'])
        run('mvn', ['-B', '-q', 'dependency:copy', `-Dartifact=${artifact}`, `-DoutputDirectory=${cwd}`], { cwd });
    }),

  zfec: () =>
    buildIn('zfec', (cwd) => {
      run('python3', ['-m', 'venv', cwd]);
      run(join(INSTALLED.zfec, 'pip'), ['install', 'zfec']);
    }),

  par2: async () => borrowPackage('par2'),
};

/** Whether one of the heavier peers is there. If not, the report says so. */
export function isPresent(context: Context, peer: keyof typeof INSTALLED): boolean {
  const present = existsSync(INSTALLED[peer]);
  if (!present) context.skipped(peer, `not installed (\`npm run bench:peers -- ${peer}\`)`);
  return present;
}
