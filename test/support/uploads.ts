import { encodeBuffer } from '../../lib/index.js';
import { seededBytes } from './bytes.js';

/** A valid shard, since a node takes nothing else. It has about this many bytes. */
export async function someShard(length = 1000, options = {}) {
  return (await encodeBuffer(seededBytes(length, length), { code: 'rs-1-1', ...options }))[0];
}

export async function upload(target, name, bytes, options) {
  const started = await target.create(name, options);
  await started.write([bytes]);
  await started.commit();
}

export async function download(target, name) {
  const handle = await target.open(name);
  try {
    const bytes = Buffer.alloc(await handle.size());
    return bytes.subarray(0, await handle.read([bytes], 0));
  } finally {
    await handle.close();
  }
}

export async function namesOf(target, options) {
  const names = [];
  for await (const name of target.list(options)) names.push(name);
  return names;
}
