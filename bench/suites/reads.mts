import { strict as assert } from 'node:assert';
import { setTimeout as sleep } from 'node:timers/promises';
import { openStripedReader, type Target } from 'shardsmith';
import { CODE, chunked, directoryTargets, randomInput, writeGroup } from '../harness/inputs.mjs';
import { percentile } from '../harness/latency.mjs';
import { atMost, KiB, MiB, type Row, type Suite, sizeLabel, timedAsync } from '../harness/suite.mjs';

const SPAN_BYTES = 64 * KiB;
const DELAY_MS = 500;

/** The same target, with reads that answer late while `isLate` says so. */
function delayed(target: Target, isLate: () => boolean): Target {
  const open: Target['open'] = async (...args) => {
    const handle = await target.open(...args);
    return {
      size: (options) => handle.size(options),
      close: () => handle.close(),
      async read(buffers, position, options) {
        if (isLate()) await sleep(DELAY_MS, undefined, { signal: options?.signal });
        return handle.read(buffers, position, options);
      },
    };
  };
  return Object.assign(Object.create(target), { open });
}

interface Scene {
  readBytes: number;
  lost?: number;
  hedge?: boolean;
  /** One target starts to answer late, a quarter of the way through. */
  turnsLate?: boolean;
}

export const suite: Suite = {
  title: 'Positional reads',
  order: 55,
  async *run({ quick, scratch, randomInt }) {
    const input = randomInput((quick ? 40 : 200) * MiB);
    await writeGroup(chunked(input, MiB), directoryTargets(scratch));
    const positions = Array.from({ length: quick ? 400 : 3000 }, () => randomInt(0, input.length - MiB));

    const play = async ({ readBytes, lost = 0, hedge, turnsLate = false }: Scene) => {
      const times: number[] = [];
      const targets = directoryTargets(scratch).slice(lost);
      targets[2] = delayed(targets[2]!, () => turnsLate && times.length >= positions.length / 4);
      const reader = await openStripedReader(targets, { hedge });
      const output = Buffer.alloc(readBytes);
      const fetchedSoFar = () => reader.statistics.bytesPerShard.reduce((sum, bytes) => sum + bytes);
      let mostFetched = 0;
      for (const position of positions) {
        const before = fetchedSoFar();
        times.push(1000 * (await timedAsync(() => reader.read(output, position))(1)));
        mostFetched = Math.max(mostFetched, fetchedSoFar() - before);
        assert(output.equals(input.subarray(position, position + readBytes)), `the read at ${position} is wrong`);
      }
      const fetched = fetchedSoFar();
      await reader.close();
      const figures = {
        median: percentile(times, 50),
        p99: percentile(times, 99),
        worst: percentile(times, 100),
        'KiB fetched': fetched / positions.length / KiB,
      };
      return { figures, fetched, mostFetched };
    };

    const small = await play({ readBytes: 4 * KiB });
    const unhedged = await play({ readBytes: MiB, hedge: false });
    const hedged = await play({ readBytes: MiB });
    const late = await play({ readBytes: MiB, turnsLate: true });
    const rows: Row[] = [
      {
        label: '4 KiB',
        figures: small.figures,
        goals: [atMost(2, Math.round(small.mostFetched / SPAN_BYTES), ' spans at most')],
      },
      { label: '4 KiB, 4 data shards lost', figures: (await play({ readBytes: 4 * KiB, lost: 4 })).figures },
      { label: '1 MiB, hedging off', figures: unhedged.figures },
      {
        label: '1 MiB',
        figures: hedged.figures,
        goals: [atMost(5, 100 * (hedged.fetched / unhedged.fetched - 1), '% more bytes')],
      },
      { label: '1 MiB, 4 data shards lost', figures: (await play({ readBytes: MiB, lost: 4 })).figures },
      {
        label: `1 MiB, one target turns ${DELAY_MS} ms late`,
        figures: late.figures,
        goals: [atMost(50, late.figures.p99, ' ms at p99')],
      },
    ];
    yield {
      title: 'Reads at random offsets',
      note:
        `Milliseconds for each of ${positions.length} reads, one at a time, of ${sizeLabel(input.length)} as ` +
        `\`${CODE}\` over 14 directories, and the mean bytes that a read fetches from them.`,
      rows,
    };
  },
};
