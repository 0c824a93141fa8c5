import { execFileSync } from 'node:child_process';
import { chmodSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** Packs the checkout once, into a folder outside it, where the tests then install it. */
export default function setup({ provide }) {
  const workspace = mkdtempSync(join(tmpdir(), 'shardsmith-install-'));
  chmodSync(workspace, 0o755);
  execFileSync('npm', ['pack', '--silent', '--pack-destination', workspace]);
  provide('tarball', join(workspace, readdirSync(workspace)[0]));
  provide('workspace', workspace);
  return () => rmSync(workspace, { recursive: true, force: true });
}
