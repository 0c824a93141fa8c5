import { execFileSync } from 'node:child_process';
import { copyFileSync, mkdirSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { PEER_BUILDS, PEER_SOURCES } from '../harness/paths.mjs';

export const HADOOP_VERSION = '3.5.0';

/** What each installer leaves. */
export const INSTALLED = {
  klauspost: join(PEER_BUILDS, 'klauspost/peer'),
  hadoop: join(PEER_BUILDS, 'hadoop'),
  zfec: join(PEER_BUILDS, 'zfec/bin'),
  par2: join(PEER_BUILDS, 'par2/usr/bin/par2'),
};

/** Keeps the tool's output off ours, which may be JSON, and shows it only on failure. */
function run(cwd: string, command: string, args: string[], env?: NodeJS.ProcessEnv): void {
  try {
    execFileSync(command, args, { cwd, env: { ...process.env, ...env }, stdio: 'pipe' });
  } catch (error) {
    const { code, message, stdout } = error as NodeJS.ErrnoException & { stdout?: Buffer };
    throw new Error(code === 'ENOENT' ? `it needs ${command}, which is not on the PATH` : `${message}${stdout ?? ''}`);
  }
}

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
  // With Node's own headers, node-gyp downloads nothing.
  npm: async () => run(PEER_SOURCES, 'npm', ['ci'], { npm_config_nodedir: resolve(process.execPath, '../..') }),

  klauspost: () =>
    buildIn('klauspost', (directory) => {
      copyFileSync(join(PEER_SOURCES, 'klauspost.go'), join(directory, 'main.go'));
      run(directory, 'go', ['mod', 'init', 'peer']);
      run(directory, 'go', ['get', 'github.com/klauspost/reedsolomon@latest']);
      run(directory, 'go', ['build', '-buildvcs=false', '-o', INSTALLED.klauspost]);
    }),

  hadoop: () =>
    buildIn('hadoop', (directory) => {
      const hadoop = ['api', 'runtime'].map((part) => `org.apache.hadoop:hadoop-client-${part}:${HADOOP_VERSION}`);
      for (const artifact of [...hadoop, 'org.slf4j:slf4j-api:1.7.36', 'org.slf4j:slf4j-nop:1.7.36'])
        run(directory, 'mvn', ['-B', '-q', 'dependency:copy', `-Dartifact=${artifact}`, `-DoutputDirectory=${directory}`]);
    }),

  zfec: () =>
    buildIn('zfec', (directory) => {
      run(directory, 'python3', ['-m', 'venv', '.']);
      run(directory, join(INSTALLED.zfec, 'pip'), ['install', 'zfec']);
    }),

  par2: () =>
    buildIn('par2', (directory) => {
      run(directory, 'sh', ['-c', 'apt-get download par2 && dpkg -x par2_*.deb .']);
    }),
};
