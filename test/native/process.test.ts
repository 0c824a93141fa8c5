// Each case runs in a process of its own, on the built package: a crash or a hang is its failure.
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';

const NATIVE = JSON.stringify(join(__dirname, '../../dist/native/index.js'));

const PRELUDE = `
  const { allocShards, Matrix } = require(${NATIVE});
  const matrix = new Matrix({ inputs: 8, outputs: 8, coefficients: new Uint8Array(64).map((_, i) => i + 2) });
  const shared = (bytes = 2 ** 20) => [allocShards(8, bytes).map((shard) => shard.fill(1)), allocShards(8, bytes)];
  const ordinary = () => shared().map((shards) => shards.map((shard) => Buffer.from(shard)));
`;

async function runScript(script, flags = []) {
  const args = [...flags, '-e', `(async () => { ${script} })()`];
  return (await promisify(execFile)(process.execPath, args, { timeout: 100_000 })).stdout.trim();
}

const startWorker = (script) =>
  `new (require('node:worker_threads').Worker)(${JSON.stringify(`
    ${PRELUDE}
    const { parentPort } = require('node:worker_threads');
    ${script}
  `)}, { eval: true })`;

const BUSY_WORKERS = {
  background: 'for (let i = 0; i < 20; i++) matrix.apply(...shared(2 ** 19)); parentPort.postMessage(0);',
  'a chain of background calls':
    '(async (buffers) => { parentPort.postMessage(0); for (;;) await matrix.apply(...buffers); })(shared());',
  slices: '(async (buffers) => { parentPort.postMessage(0); for (;;) await matrix.apply(...buffers); })(ordinary());',
  'sync calls': 'const buffers = ordinary(); parentPort.postMessage(0); for (;;) matrix.applySync(...buffers);',
};

test('the process waits for its calls, then exits by itself', async () => {
  const script = `${PRELUDE}
    matrix.applySync(...ordinary());
    await matrix.apply(...ordinary());
    await matrix.apply(...shared());
    console.log('done');`;
  expect(await runScript(script)).toBe('done');
});

test.each(Object.keys(BUSY_WORKERS))('workers can be ended during %s', async (mode) => {
  // Only the workers load the addon, so the pool ends with them.
  const script = `
    const { once } = require('node:events');
    for (let round = 0; round < 4; round++) {
      await Promise.all([0, 1].map(async () => {
        const worker = ${startWorker(BUSY_WORKERS[mode])};
        await once(worker, 'message');
        await new Promise((resolve) => setTimeout(resolve, round));
        await worker.terminate();
      }));
    }
    console.log('done');`;
  expect(await runScript(script)).toBe('done');
});

test('process.exit ends a process whose threads are all coding', async () => {
  const script = `${PRELUDE}
    await require('node:events').once(${startWorker(BUSY_WORKERS['a chain of background calls'])}, 'message');
    for (let i = 0; i < 8; i++) matrix.apply(...shared());
    require('node:fs').writeSync(1, 'done');
    process.exit(0);`;
  expect(await runScript(script)).toBe('done');
});

test('two workers and the main thread get the same bytes at once', async () => {
  const work = `(async ([inputs, outputs]) => {
    const checksums = new Uint32Array(16);
    const results = new Set();
    for (let i = 0; i < 20; i++) {
      await matrix[i % 2 ? 'apply' : 'applySync'](inputs, outputs, { checksums });
      results.add(checksums.join());
    }
    return [...results];
  })(shared())`;
  const script = `${PRELUDE}
    const ask = () => require('node:events').once(${startWorker(`${work}.then((sums) => parentPort.postMessage(sums))`)}, 'message');
    const results = (await Promise.all([ask(), ask(), ${work}])).flat(2);
    console.log(results.length, new Set(results).size);`;
  expect(await runScript(script)).toBe('3 1');
});

test('background calls keep buffers alive that the caller has dropped', async () => {
  const script = `${PRELUDE}
    const sums = Array.from({ length: 8 }, () => new Uint32Array(16));
    const calls = sums.map((checksums) => matrix.apply(...shared(2 ** 21), { checksums }));
    gc();
    await Promise.all(calls);
    console.log(new Set(sums.map(String)).size, sums[0].includes(0));`;
  expect(await runScript(script, ['--expose-gc'])).toBe('1 false');
});

test('calls go on under fake timers, and after them', async () => {
  const script = `${PRELUDE}
    const { mock } = require('node:test');
    mock.timers.enable();
    await matrix.apply(...shared(64));
    mock.timers.reset();
    await matrix.apply(...ordinary());
    await matrix.apply(...ordinary());
    console.log('done');`;
  expect(await runScript(script)).toBe('done');
});

test('no backend reads past the end of a buffer', async () => {
  // The page after a resizable buffer cannot be read. The sanitizers do not see into ISA-L's assembly.
  const script = `
    const { crc32c, listBackends, Matrix } = require(${NATIVE});
    const END = 65536;
    const memories = Array.from({ length: 11 }, () => new ArrayBuffer(END, { maxByteLength: 2 * END }));
    for (const backend of listBackends()) {
      for (let outputs = 1; outputs <= 7; outputs++) {
        const coefficients = new Uint8Array(4 * outputs).map((_, i) => i + 2);
        const matrix = new Matrix({ inputs: 4, outputs, coefficients, backend });
        for (let bytes = 1; bytes < 5000; bytes += bytes < 300 ? 1 : 97) {
          const views = memories.map((memory) => new Uint8Array(memory, END - bytes, bytes));
          for (const options of [{}, { accumulate: true }, { checksums: new Uint32Array(4 + outputs) }])
            matrix.applySync(views.slice(0, 4), views.slice(4, 4 + outputs), options);
          crc32c(views[0]);
        }
      }
    }
    console.log('done');`;
  expect(await runScript(script)).toBe('done');
});

test.runIf(process.platform === 'linux')('a failure to load names the platform and its C library', async () => {
  const script = `
    process.dlopen = () => { throw new Error('wrong binary'); };
    try { require(${NATIVE}); } catch (error) { console.log(error.code, error.message); }`;
  expect(await runScript(script)).toMatch(/^ERR_ADDON_LOAD .* on linux-\w+ with (glibc 2\.\d+|musl) /);
});

// AddressSanitizer holds on to freed memory.
test.skipIf(process.env.ASAN_OPTIONS)('prepared matrices are freed inside a synchronous loop', async () => {
  const script = `${PRELUDE}
    const spec = { inputs: 64, outputs: 64, coefficients: new Uint8Array(4096).fill(7), backend: 'isal' };
    const buffers = [allocShards(64, 1), allocShards(64, 1)];
    const before = process.memoryUsage.rss();
    for (let i = 0; i < 4000; i++) new Matrix(spec).applySync(...buffers);
    console.log((process.memoryUsage.rss() - before) / 2 ** 20);`;
  // Kept, they would take 500 MiB.
  expect(Number(await runScript(script))).toBeLessThan(100);
});
