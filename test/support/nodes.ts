import { once } from 'node:events';
import { createServer } from 'node:http';
import { onTestFinished } from 'vitest';
import { openTarget } from '../../lib/index.js';
import { startNode } from '../../lib/server/index.js';
import { startCli } from './cli.js';
import { scratchDirectory } from './files.js';

export const SECRET = 'a secret that only the tests know';

/** A node in this process, and a target for it. Both last until the current test ends. */
export async function localNode({ directory = scratchDirectory(), ...options } = {}) {
  const node = await startNode(directory, { port: 0, secret: SECRET, ...options });
  onTestFinished(() => node.close({ graceMs: 0 }));
  return { ...node, directory, target: await openTarget(node.url, { secret: SECRET }) };
}

/** A `shardsmith serve` process, which is killed when the current test ends. */
export async function nodeProcess(flags = [], { directory = scratchDirectory(), env } = {}) {
  const { child, finished } = startCli(['serve', directory, '--port', '0', ...flags], {
    env: { SHARDSMITH_SECRET: SECRET, ...env },
  });
  const kill = (signal = 'SIGKILL') => child.kill(signal) && finished;
  onTestFinished(() => kill());
  const failed = finished.then(({ stderr }) => Promise.reject(new Error(stderr)));
  const [printed] = await Promise.race([once(child.stdout, 'data'), failed]);
  return { url: String(printed).trim(), directory, kill };
}

/** A plain HTTP server on loopback, to stand in for a faulty one. Returns its URL. */
export async function mockServer(handler) {
  const server = createServer(handler).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close().closeAllConnections());
  await once(server, 'listening');
  return `http://127.0.0.1:${server.address().port}`;
}
