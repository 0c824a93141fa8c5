// Peers in other languages. Each is a program in bench/peers/ that times itself, so no pipe is in its figures.
// Its first argument is a file that holds the pool. It answers each request with one line:
//
//   version         its version
//   prepare OPERATION FAMILY K M BYTES LOST STRIDE OFFSET THREADS
//                   lays a job's shards out STRIDE apart, from OFFSET bytes into a page, and runs the job once;
//                   answers with the CRC32C of each shard
//   run JOB CALLS   the seconds that so many calls take; jobs count from 0
//   clear           forgets the jobs
import { spawn } from 'node:child_process';
import { mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { createCoder } from 'shardsmith';
import { run } from '../../scripts/commands.mjs';
import { ensureIsal } from '../../scripts/isal.mjs';
import { defaultToolchain } from '../../scripts/toolchain.mjs';
import { PEER_BUILDS, PEER_SOURCES } from '../harness/paths.mjs';
import { type Context, type Entrant, MiB, type Trial, timedAsync } from '../harness/suite.mjs';
import { ISAL, MEMORY } from './coder-goals.mjs';
import { INSTALLED, isPresent } from './install.mjs';
import {
  type Contender,
  checkOutput,
  expectedStripe,
  GAPS,
  type Job,
  POOL,
  peerCodeOf,
  placement,
  shapeOf,
} from './job.mjs';

/** The operations of isal.c that only move bytes, each with a gap. */
const MEMORY_LOOPS = [
  ['memcpy', 64],
  ...GAPS.map((gap, index) => [index % 2 ? 'stream' : 'prefetch', gap] as const),
] as const;

class Program {
  readonly #ask: (request: string) => Promise<string>;
  #jobs = 0;

  constructor(context: Context, command: string[], flags: string[] = []) {
    const pool = join(context.scratch, 'pool');
    writeFileSync(pool, POOL);
    const child = spawn(command[0]!, [...command.slice(1), pool, ...flags], { stdio: ['pipe', 'pipe', 'inherit'] });
    // A program that cannot start, or dies, shows as a missing answer.
    for (const emitter of [child, child.stdin]) emitter.on('error', () => {});
    context.defer(() => child.kill());
    const answers = createInterface(child.stdout)[Symbol.asyncIterator]();
    this.#ask = async (request) => {
      child.stdin.write(`${request}\n`);
      const { done, value } = await answers.next();
      if (done) throw new Error(`${command.join(' ')} did not answer "${request}"`);
      return value.trim();
    };
  }

  version(): Promise<string> {
    return this.#ask('version');
  }

  async clear(): Promise<void> {
    await this.#ask('clear');
    this.#jobs = 0;
  }

  async prepare(name: string, job: Job, gap: number, operation: string = job.operation) {
    const code = peerCodeOf(job);
    const { k, m } = shapeOf(code);
    const { shardBytes, lost = 0, threads = 1 } = job;
    const { offset, stride } = placement(job, gap);
    const request = ['prepare', operation, code.split('-')[0], k, m, shardBytes, lost, stride, offset, threads];
    const checksums = (await this.#ask(request.join(' '))).split(' ').map(Number);
    const index = this.#jobs++;
    const entrant: Entrant = { name, trial: async (calls) => Number(await this.#ask(`run ${index} ${calls}`)) };
    return { entrant, checksums };
  }
}

function asContender(name: string, program: Program, gaps: number[], accepts: (job: Job) => boolean): Contender {
  return {
    async enter(job) {
      await program.clear();
      if (!accepts(job)) return [];
      const expected = expectedStripe(peerCodeOf(job), job);
      const entrants: Entrant[] = [];
      for (const gap of gaps) {
        const { entrant, checksums } = await program.prepare(name, job, gap);
        checkOutput(name, job, checksums, expected);
        entrants.push(entrant);
      }
      return entrants;
    },
  };
}

let isalProgram: Promise<string> | undefined;

/** Links the very library that the addon holds. */
async function compileIsal(): Promise<string> {
  const { version, library, includeDirectory } = await ensureIsal();
  const program = join(PEER_BUILDS, 'isal');
  const tuning = ['-O3', process.arch === 'arm64' ? '-mcpu=native' : '-march=native'];
  const sources = [join(PEER_SOURCES, 'isal.c'), library, `-I${includeDirectory}`, `-DISAL_RELEASE="${version}"`];
  mkdirSync(PEER_BUILDS, { recursive: true });
  // Another run may be using the program, and a rename does not disturb it.
  run(defaultToolchain().cc, [...tuning, ...sources, '-o', `${program}.${process.pid}`]);
  renameSync(`${program}.${process.pid}`, program);
  return program;
}

async function startIsal(context: Context, flags: string[]): Promise<Program> {
  isalProgram ??= compileIsal();
  return new Program(context, [await isalProgram], flags);
}

/** `flags` may hold "avx2", which keeps a peer to the routines that a CPU without GFNI and AVX-512 gets. */
export async function isal(context: Context, flags: string[] = []): Promise<Contender[]> {
  const program = await startIsal(context, flags);
  context.ran(ISAL, await program.version());
  return [asContender(ISAL, program, GAPS, ({ threads = 1 }) => threads === 1)];
}

export async function klauspost(context: Context, flags: string[] = []): Promise<Contender[]> {
  if (!isPresent(context, 'klauspost')) return [];
  const program = new Program(context, [INSTALLED.klauspost], flags);
  context.ran('klauspost', await program.version());
  return [asContender('klauspost', program, GAPS, () => true)];
}

export async function hadoop(context: Context): Promise<Contender[]> {
  if (!isPresent(context, 'hadoop')) return [];
  const classPath = join(INSTALLED.hadoop, '*');
  const program = new Program(context, ['java', '-cp', classPath, join(PEER_SOURCES, 'Hadoop.java')]);
  context.ran('Hadoop', await program.version());
  const contender = asContender(
    'Hadoop',
    program,
    [0],
    ({ operation, shardBytes }) => operation !== 'verify' && operation !== 'update' && shardBytes <= MiB,
  );
  // The JVM compiles a loop at its best only after many calls.
  for (const job of [{ operation: 'checksum' }, { operation: 'decode', lost: 4 }] as const)
    for (const { trial } of await contender.enter({ code: 'rs-10-4', shardBytes: 1024, ...job })) await trial(5000);
  return [contender];
}

/**
 * The faster of `memcpy` and of a loop that only reads and writes, over as many shards as the job touches. For several
 * threads, so many processes each take their share of every shard, at the same time.
 */
export async function memoryLimit(context: Context, threads = 1): Promise<Contender[]> {
  const programs: Program[] = [];
  while (programs.length < threads) programs.push(await startIsal(context, []));
  const enter = async (job: Job) => {
    for (const program of programs) await program.clear();
    if (job.operation === 'verify' || job.operation === 'update') return [];
    const { k, m } = shapeOf(job.code);
    const reads = job.lost ? Math.ceil(createCoder(job.code).plan([...Array(job.lost).keys()]).cost) : k;
    const traffic = { ...job, code: `rs-${reads}-${job.lost ?? m}`, shardBytes: job.shardBytes / threads };
    const entrants: Entrant[] = [];
    for (const [operation, gap] of MEMORY_LOOPS) {
      const shares = await Promise.all(programs.map((program) => program.prepare(MEMORY, traffic, gap, operation)));
      const together = (calls: number) => Promise.all(shares.map(({ entrant }) => entrant.trial(calls)));
      // Processes that got one core in turn would each report a short time, so several are timed from here.
      const trial: Trial = threads === 1 ? shares[0]!.entrant.trial : (calls) => timedAsync(() => together(calls))(1);
      entrants.push({ name: MEMORY, trial });
    }
    return entrants;
  };
  return [{ enter }];
}
