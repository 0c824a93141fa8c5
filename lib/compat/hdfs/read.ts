import { checkSink, type OutputOptions, type OutputSink, withProgress, writeOutput } from '../../files/output.js';
import { StripedReader } from '../../stripe/striped-reader.js';
import { examine, permissionsOf } from './examine.js';
import { type BlockGroupOptions, readable } from './open-group.js';
import { assertRecoverable, type BlockGroupReport, reportOn } from './report.js';

/** Checks every checksum of the block group below `directory`, and that its parity agrees with its data. */
export async function verifyBlockGroup(directory: string, options: BlockGroupOptions): Promise<BlockGroupReport> {
  return reportOn(await examine(directory, options), options);
}

/**
 * Writes the bytes of the block group below `directory` to a file or a stream. The whole group is checked before the
 * first byte goes out. Look at `unconfirmed` in the result for what the files could not show.
 */
export async function decodeBlockGroup(
  directory: string,
  output: OutputSink,
  options: BlockGroupOptions & OutputOptions,
): Promise<BlockGroupReport> {
  checkSink(output);
  const examination = await examine(directory, options);
  const report = reportOn(examination, options);
  assertRecoverable(examination, report);
  const reader = new StripedReader(readable(examination.group, examination.sources), options);
  const produce = withProgress((signal) => reader.chunks({ signal }), report.length, options.onProgress);
  const permissions = await permissionsOf(examination);
  await writeOutput(output, produce, { ...options, permissions }).finally(() => reader.close());
  return report;
}
