// The yardstick for a storage node: files over node:http, with no tokens and no checks. It prints its URL.
import { createReadStream, createWriteStream, statSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { basename, join } from 'node:path';
import { pipeline } from 'node:stream/promises';

const highWaterMark = 2 ** 20;

const server = createServer({ noDelay: true }, async (request, response) => {
  const path = join(process.argv[2]!, basename(request.url!));
  if (request.method === 'PUT') {
    await pipeline(request, createWriteStream(path, { highWaterMark, flush: true }));
    response.end();
    return;
  }
  const [start = 0, last = Infinity] = request.headers.range?.match(/\d+/g)?.map(Number) ?? [];
  const end = Math.min(last, statSync(path).size - 1);
  response.setHeader('content-length', end + 1 - start);
  await pipeline(createReadStream(path, { start, end, highWaterMark }), response);
});
server.listen(0, '127.0.0.1', () => console.log(`http://127.0.0.1:${(server.address() as AddressInfo).port}`));
