// Fetches from Debian's archive without root: apt works in a private directory, and nothing is installed.
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { cacheDirectory, isInstalled, run } from './commands.mjs';

const KEYRING = '/usr/share/keyrings/debian-archive-keyring.gpg';
const DEFAULT_MIRROR = 'http://deb.debian.org/debian';

export const isDebian = existsSync(KEYRING) && isInstalled('apt-get');

/** Runs `work` with an `apt-get` that has fresh lists, of the system's sources or else of the one line `source`. */
function withApt<T>(work: (apt: (...args: string[]) => string, directory: string) => T, source?: string): T {
  const directory = mkdtempSync(join(tmpdir(), 'shardsmith-apt-'));
  try {
    for (const name of ['lists/partial', 'cache/archives/partial', 'none'])
      mkdirSync(join(directory, name), { recursive: true });
    const settings = [`Dir::State::Lists=${directory}/lists`, `Dir::Cache=${directory}/cache`, 'Debug::NoLocking=1'];
    if (source) {
      writeFileSync(join(directory, 'sources.list'), `${source}\n`);
      settings.push(`Dir::Etc::SourceList=${directory}/sources.list`, `Dir::Etc::SourceParts=${directory}/none`);
    }
    const apt = (...args: string[]) =>
      run('apt-get', [...settings.flatMap((setting) => ['-o', setting]), ...args], { cwd: directory });
    try {
      apt('update');
    } catch (error) {
      // One broken third-party source fails the update, although the lists that matter have arrived.
      if (source) throw error;
    }
    return work(apt, directory);
  } finally {
    rmSync(directory, { recursive: true, force: true });
  }
}

/** The mirror that this system takes Debian's main archive from. */
function mirror(): string {
  const uris = run('apt-get', ['indextargets', '--no-release-info', '--format', '$(REPO_URI)']).split('\n');
  return uris.find((uri) => /\/debian\/?$/.test(uri)) ?? DEFAULT_MIRROR;
}

/** The upstream tarball of a source package. */
export function fetchOriginalSource(name: string, suite: string): Buffer {
  return withApt((apt, directory) => {
    apt('source', '--download-only', name);
    const tarball = readdirSync(directory).find((file) => file.endsWith('.orig.tar.gz'));
    if (!tarball) throw new Error(`Debian's ${name} has no .orig.tar.gz`);
    return readFileSync(join(directory, tarball));
  }, `deb-src [signed-by=${KEYRING}] ${mirror()} ${suite} main`);
}

/**
 * Unpacks a package, and those it needs that the system lacks, into the cache. Adds them to this process's paths.
 * `companions` are unpacked even if the system has them.
 */
export function borrowPackage(name: string, companions: readonly string[] = []): void {
  const root = join(cacheDirectory, 'tools', name);
  if (!existsSync(root)) {
    console.log(`Fetching ${name} from Debian`);
    const partial = `${root}.${process.pid}`;
    mkdirSync(partial, { recursive: true });
    withApt((apt, directory) => {
      apt('install', '--download-only', '--reinstall', '--no-install-recommends', '--yes', name, ...companions);
      const archives = join(directory, 'cache', 'archives');
      for (const file of readdirSync(archives).filter((file) => file.endsWith('.deb')))
        run('dpkg', ['--extract', join(archives, file), partial]);
    });
    renameSync(partial, root);
  }
  const libraries = ['usr/lib', 'lib']
    .map((directory) => join(root, directory))
    .filter((directory) => existsSync(directory))
    .flatMap((directory) => readdirSync(directory).map((entry) => join(directory, entry)))
    .filter((directory) => directory.includes('-linux-gnu'));
  prependPaths('PATH', [join(root, 'usr', 'bin')]);
  prependPaths('LD_LIBRARY_PATH', libraries);
}

function prependPaths(variable: string, paths: string[]): void {
  process.env[variable] = [...paths, process.env[variable]].filter(Boolean).join(delimiter);
}
