import { ShardsmithError } from '../base/errors.js';
import { type Column, cancel, checkColumns, isZero } from './check-columns.js';
import { type Code, range, shardsOf } from './code.js';
import { addScaled } from './field.js';
import { binomial } from './survival.js';

// In field multiplications: a fraction of a second.
const SEARCH_BUDGET = 100_000_000;

/**
 * Works out which shards of an MDS code are corrupt. All byte positions count jointly: each alone might blame a
 * different shard, and so hide that too many are bad.
 */
export class Locator {
  /** The check columns modulo every syndrome so far. Their rows are the equations that no position has broken yet. */
  columns: readonly Column[];
  readonly #code: Code;
  readonly #mostShards: number;
  #rank = 0;

  constructor(code: Code) {
    this.#code = code;
    this.#mostShards = Math.floor(code.parityShards / 2);
    this.columns = checkColumns(code);
  }

  /** Takes one byte of each unit, from a position that breaks one of the remaining equations. */
  observe(bytes: readonly number[]): void {
    const syndrome = this.columns[0]!.map(() => 0);
    for (const [unit, column] of this.columns.entries()) addScaled(syndrome, column, bytes[unit]!);
    if (isZero(syndrome)) throw new ShardsmithError('ERR_INVALID_ARGUMENT', 'the shards changed during the call');
    if (++this.#rank > this.#mostShards * this.#code.parts) throw this.#tooMany();
    this.columns = cancel(this.columns, syndrome);
  }

  /** The corrupt shards, once no position breaks the remaining equations. */
  conclude(): number[] {
    const { name, totalShards, parityShards, parts } = this.#code;
    const guessCost = totalShards * parityShards * parts ** 3;
    // Independent damage needs no guess. Each shard whose damage repeats that of others needs one.
    const mostGuesses = Math.min(this.#mostShards, this.#mostShards * parts - this.#rank);
    for (let guesses = 0; guesses <= mostGuesses; guesses++) {
      if (binomial(totalShards, guesses) * guessCost > SEARCH_BUDGET) {
        throw this.#refusal(`several are corrupt at the same places, and ${name} is too wide to search`);
      }
      const shards = this.#search(this.columns, this.#rank, 0, guesses);
      if (shards) return shards;
    }
    throw this.#tooMany();
  }

  /** Cancels each choice of `guesses` shards, until the columns that vanish span all `rank` cancelled directions. */
  #search(columns: readonly Column[], rank: number, start: number, guesses: number): number[] | undefined {
    const { totalShards, parts } = this.#code;
    if (guesses === 0) {
      const units = range(0, columns.length).filter((unit) => isZero(columns[unit]!));
      const shards = shardsOf(this.#code, units);
      return units.length === rank && shards.length <= this.#mostShards ? shards : undefined;
    }
    for (let shard = start; shard < totalShards; shard++) {
      let rest = columns;
      let restRank = rank;
      for (let unit = shard * parts; unit < (shard + 1) * parts; unit++) {
        if (isZero(rest[unit]!)) continue;
        rest = cancel(rest, rest[unit]!);
        restRank++;
      }
      const shards = restRank > rank && this.#search(rest, restRank, shard + 1, guesses - 1);
      if (shards) return shards;
    }
    return undefined;
  }

  #tooMany(): ShardsmithError {
    return this.#refusal(`${this.#code.name} can locate ${this.#mostShards}, and more than that are corrupt`);
  }

  #refusal(reason: string): ShardsmithError {
    const details = { code: this.#code.name, limit: this.#mostShards };
    return new ShardsmithError('ERR_UNRECOVERABLE', `cannot tell which shards are corrupt: ${reason}`, details);
  }
}
