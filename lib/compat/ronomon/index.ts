// The API and the bytes of @ronomon/reed-solomon 6.
import { checkInteger } from '../../base/arguments.js';
import { invalidArgument, type ShardsmithError } from '../../base/errors.js';
import { BoundedMap } from '../../coder/bounded-map.js';
import { planDecode } from '../../coder/shard-plans.js';
import { UnitCoder } from '../../coder/unit-coder.js';
import { Matrix, resolveBackend } from '../../native/index.js';
import { buildContext, chunkBytesOf, HEADER_BYTES, MAX_K, MAX_M, parseContext } from './context.js';
import { PARAMETERS } from './parameters.js';

export { MAX_K, MAX_M };

const contexts = new Map<string, Buffer>();
const coders = new BoundedMap<number, { context: Buffer; coder: UnitCoder }>(32);
let adder: Matrix | undefined;

function checkArity(call: string, given: readonly unknown[], count: number): void {
  if (given.length !== count) throw invalidArgument(`the number of arguments to ${call}`, String(count), given.length);
}

function bytesOf(argument: string, view: ArrayBufferView): Uint8Array {
  if (view instanceof Uint8Array) return view;
  if (!ArrayBuffer.isView(view)) throw invalidArgument(argument, 'a Buffer, a typed array or a DataView', view);
  try {
    return new Uint8Array(view.buffer, view.byteOffset, view.byteLength);
  } catch {
    throw invalidArgument(argument, 'a view of memory that is not detached', view);
  }
}

/** Checks that the range lies in the view, and cuts it into equal shards. */
function cut(argument: string, view: ArrayBufferView, offset: number, size: number, count: number): Uint8Array[] {
  const { buffer, byteOffset, length } = bytesOf(argument, view);
  checkInteger(`${argument}Offset`, offset, 0, length);
  checkInteger(`the size of the range in ${argument}`, size, 0, length - offset);
  const shardBytes = size / count;
  const shards = [];
  for (let at = offset; at < offset + size; at += shardBytes)
    shards.push(new Uint8Array(buffer, byteOffset + at, shardBytes));
  return shards;
}

function overlaps(first: readonly Uint8Array[], second: readonly Uint8Array[]): boolean {
  const start = (shards: readonly Uint8Array[]) => shards[0]!.byteOffset;
  const end = (shards: readonly Uint8Array[]) => start(shards) + shards.length * shards[0]!.length;
  return first[0]!.buffer === second[0]!.buffer && start(first) < end(second) && start(second) < end(first);
}

/** Contexts are plain bytes that a program may store, copy or change, so they are known by their content. */
function coderFor(context: Uint8Array): UnitCoder {
  const shape = context[1]! * 256 + context[2]!;
  const known = coders.get(shape);
  if (known?.context.equals(context)) return known.coder;
  const coder = new UnitCoder(parseContext(context), resolveBackend(), undefined);
  return coders.remember(shape, { context: Buffer.from(context), coder }).coder;
}

function shardsIn(argument: string, mask: number, totalShards: number): number[] {
  checkInteger(argument, mask, 0, 2 ** totalShards - 1);
  const shards = [];
  for (let shard = 0; shard < totalShards; shard++) if ((mask >> shard) & 1) shards.push(shard);
  return shards;
}

/** The context for `k` data shards and `m` parity shards. */
export function create(...args: [k: number, m: number]): Buffer {
  checkArity('create', args, 2);
  const k = checkInteger('k', args[0], 1, MAX_K);
  const m = checkInteger('m', args[1], 1, MAX_M);
  const shape = `${k}+${m}`;
  if (!contexts.has(shape)) contexts.set(shape, buildContext(k, m));
  return Buffer.from(contexts.get(shape)!);
}

/**
 * Rebuilds the shards in the bit mask `targets` from those in `sources`, in place. The data shards lie end to end in the
 * given range of `buffer`, and the parity shards in that of `parity`. `end` gets an error only if the memory is taken
 * away during the call.
 */
export function encode(
  ...args: [
    context: ArrayBufferView,
    sources: number,
    targets: number,
    buffer: ArrayBufferView,
    bufferOffset: number,
    bufferSize: number,
    parity: ArrayBufferView,
    parityOffset: number,
    paritySize: number,
    end: (error?: ShardsmithError) => void,
  ]
): void {
  checkArity('encode', args, 10);
  const [context, sources, targets, buffer, bufferOffset, bufferSize, parity, parityOffset, paritySize, end] = args;
  if (typeof end !== 'function') throw invalidArgument('end', 'a function', end);
  const coder = coderFor(bytesOf('context', context));
  const { dataShards: k, parityShards: m, totalShards } = coder.code;

  const from = shardsIn('sources', sources, totalShards);
  const wanted = shardsIn('targets', targets, totalShards);
  if (from.length < k) throw invalidArgument('sources', `a mask of ${k} shards or more`, sources);
  if (wanted.length === 0) throw invalidArgument('targets', 'a mask of 1 shard or more', targets);
  if (sources & targets) throw invalidArgument('targets', 'a mask that shares no shard with sources', targets);

  const shardBytes = checkInteger('bufferSize', bufferSize, 1) / k;
  if (shardBytes % 8 !== 0) throw invalidArgument('bufferSize', `a multiple of 8 * k (${8 * k})`, bufferSize);
  if (paritySize !== shardBytes * m) throw invalidArgument('paritySize', `${m} shards of ${shardBytes}`, paritySize);
  const dataShards = cut('buffer', buffer, bufferOffset, bufferSize, k);
  const parityShards = cut('parity', parity, parityOffset, paritySize, m);
  if (overlaps(dataShards, parityShards)) throw invalidArgument('parityOffset', 'clear of the data', parityOffset);

  const shards = dataShards.concat(parityShards);
  const costs = shards.map((_, shard) => ((sources >> shard) & 1 ? 1 : Infinity));
  const inputs = from.map((index) => shards[index]!);
  const outputs = wanted.map((index) => shards[index]!);
  // `end` runs in a turn of its own: what it throws is an uncaught exception, and a chain of calls lets I/O through.
  planDecode(coder, wanted, costs)
    .overShards.apply(inputs, outputs, { chunkBytes: chunkBytesOf(coder.code, shardBytes) })
    .then(
      () => setImmediate(end),
      (error) => setImmediate(end, error),
    );
}

/** XORs `size` bytes of `source` into `target`. */
export function XOR(
  ...args: [source: ArrayBufferView, sourceOffset: number, target: ArrayBufferView, targetOffset: number, size: number]
): void {
  checkArity('XOR', args, 5);
  const [source, sourceOffset, target, targetOffset, size] = args;
  const inputs = cut('source', source, sourceOffset, size, 1);
  const outputs = cut('target', target, targetOffset, size, 1);
  if (size === 0) return;
  adder ??= new Matrix({ inputs: 1, outputs: 1, coefficients: Uint8Array.of(1) });
  adder.applySync(inputs, outputs, { accumulate: true }, (role) => (role === 'inputs' ? 'source' : 'target'));
}

/** Prints the table of parameters that the original's search finds. It does not search again. */
export function search(...args: []): void {
  checkArity('search', args, 0);
  const widths = [2, 1, 1, 3, 3, 3, 4];
  const blocks = PARAMETERS.map((shapes, row) => {
    const lines = shapes.map(([polynomial, x = -1, y = -1], column) => {
      const context = create(row + 1, column + 1);
      const [w, k, m] = context;
      const ones = context.subarray(HEADER_BYTES).reduce((sum, bit) => sum + bit);
      const fields = [k, m, w, polynomial & 0xff, x, y, ones].map((field, i) => String(field).padStart(widths[i]!));
      return `    { ${fields.join(', ')} }`;
    });
    return `  {\n${lines.join(',\n')}\n  }`;
  });
  process.stdout.write(`static const int PARAMETERS[${MAX_K}][${MAX_M}][7] = {\n${blocks.join(',\n')}\n};\n`);
}
