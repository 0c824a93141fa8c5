import { describe, expect, test } from 'vitest';
import { gigabytesPerSecond, race, timed, timedAsync } from '../../lib/bench/race.js';

/** An entrant with a made-up clock: its calls take the next of these times in each turn, and then the last. */
function scripted(name, secondsPerCall, log = []) {
  let turn = 0;
  const trial = (calls) => {
    log.push([name, calls]);
    return calls * secondsPerCall[Math.min(turn++, secondsPerCall.length - 1)];
  };
  return { name, trial };
}

describe('race', () => {
  test('credits each contender with the best turn of its best entrant', async () => {
    const entrants = [scripted('a', [9, 3, 5]), scripted('b', [2]), scripted('b', [4]), scripted('a', [7])];
    expect(await race(entrants, { rounds: 3, roundMs: 0 })).toEqual({ a: 3, b: 2 });
  });

  test('takes turns, and leaves a slow entrant out of the later rounds', async () => {
    const log = [];
    const entrants = [
      scripted('a', [1], log),
      { ...scripted('slow', [1], log), mostRounds: 1 },
      scripted('b', [1], log),
    ];
    await race(entrants, { rounds: 2, roundMs: 0 });
    expect(log.map(([name]) => name)).toEqual(['a', 'slow', 'b', 'a', 'b']);
  });

  test('fills a round with calls, after a warm-up that does not count', async () => {
    const log = [];
    const seconds = await race([scripted('a', [1 / 8, 1 / 64, 1 / 16], log)], { rounds: 2, roundMs: 1500 });
    expect(log.map(([, calls]) => calls)).toEqual([1, 4, 12]);
    expect(seconds).toEqual({ a: 1 / 16 });
  });

  test('does not take a turn that is too short for the clock as infinite speed', async () => {
    expect(await race([scripted('a', [0, 2])], { rounds: 2, roundMs: 1 })).toEqual({ a: 2 });
  });

  test('fails when a job fails', async () => {
    const trial = timedAsync(() => Promise.reject(new Error('wrong bytes')));
    await expect(race([{ name: 'a', trial }], { rounds: 1, roundMs: 0 })).rejects.toThrow('wrong bytes');
  });
});

test('trials make every call, and async ones never overlap', async () => {
  const events = [];
  timed(() => events.push('sync'))(2);
  await timedAsync(async () => {
    events.push('start');
    await new Promise(setImmediate);
    events.push('end');
  })(2);
  expect(events).toEqual(['sync', 'sync', 'start', 'end', 'start', 'end']);
});

test('a gigabyte is 10^9 bytes', () => {
  expect(gigabytesPerSecond(1e9, { a: 0.5, b: 4 })).toEqual({ a: 2, b: 0.25 });
});
