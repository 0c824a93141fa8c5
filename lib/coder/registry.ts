import { checkText } from '../base/arguments.js';
import { invalidArgument, ShardsmithError } from '../base/errors.js';
import { buildCode, type Code, type Family, MAX_SHARDS } from '../codes/code.js';
import { buildCustomCode, type CodeDefinition } from '../codes/custom.js';
import { type CodeDescription, describe } from '../codes/describe.js';
import { FAMILIES } from '../codes/families/index.js';
import { BoundedMap } from './bounded-map.js';

/** The code that is used when none is named. */
export const DEFAULT_CODE = 'rs-6-3';

/** What a spec names. Only a policy name, such as `RS-6-3-1024k`, has a cell size. */
export interface ResolvedCode {
  readonly code: Code;
  readonly cellBytes?: number;
}

const SPEC = /^(?<prefix>[a-z]+(?:-[a-z]+)?)(?<shape>(?:-\d+){1,3})(?:-(?<cell>\d+)(?<unit>[km])(?:i?b)?)?$/;
const CUSTOM_NAME = /^[a-z][a-z0-9._-]{0,63}$/;
const MAX_CELL_BYTES = 2 ** 30;

const registered = new Map<string, Code>();
const recentlyBuilt = new BoundedMap<string, Code>(64);

const formOf = ({ prefix, parameters }: Family) => [prefix, ...parameters].join('-');

function badSpec(spec: string, reason: string): ShardsmithError {
  const forms = [...FAMILIES.map(formOf), ...registered.keys()];
  return new ShardsmithError(
    'ERR_INVALID_ARGUMENT',
    `there is no code ${JSON.stringify(spec.slice(0, 100))}: ${reason}. ` +
      `The forms are ${forms.join(', ')}, and HDFS policy names such as RS-6-3-1024k`,
    { argument: 'code', value: spec, forms },
  );
}

function objectionTo(family: Family, shape: readonly number[]): string | undefined {
  if (shape.length !== family.parameters.length) return `it does not fit ${formOf(family)}`;
  if (shape.includes(0)) return 'each number must be 1 or more';
  const shards = shape.reduce((sum, count) => sum + count);
  if (shards > MAX_SHARDS) return `it has ${shards} shards, and the most is ${MAX_SHARDS}`;
  return family.objection?.(...shape);
}

/** Finds the code that a spec names, in any letter case. */
export function resolveCode(spec: string): ResolvedCode {
  const text = checkText('code', spec).trim().toLowerCase();
  const known = registered.get(text) ?? recentlyBuilt.get(text);
  if (known) return { code: known };

  const fields = SPEC.exec(text)?.groups;
  const family = FAMILIES.find(({ prefix }) => prefix === fields?.prefix);
  if (!fields || !family) throw badSpec(spec, 'it is neither built in nor registered');
  const shape = fields.shape!.slice(1).split('-').map(Number);
  const objection = objectionTo(family, shape);
  if (objection) throw badSpec(spec, objection);

  const name = [family.prefix, ...shape].join('-');
  const code = recentlyBuilt.get(name) ?? recentlyBuilt.remember(name, buildCode(name, family.construct(...shape)));
  if (fields.cell === undefined) return { code };
  const cellBytes = Number(fields.cell) * (fields.unit === 'k' ? 2 ** 10 : 2 ** 20);
  if (cellBytes === 0 || cellBytes > MAX_CELL_BYTES) throw badSpec(spec, 'its cell size is not from 1 KiB to 1 GiB');
  return { code, cellBytes };
}

/**
 * Adds a code of your own, whose name then works wherever a spec does. Shards record the name and not the matrix, so
 * every process that reads them must register it too.
 */
export function registerCode(definition: CodeDefinition): void {
  if (typeof definition !== 'object' || definition === null) {
    throw invalidArgument('definition', 'an object with a name and a matrix', definition);
  }
  const name = checkText('name', definition.name).trim().toLowerCase();
  if (!CUSTOM_NAME.test(name)) {
    throw invalidArgument('name', 'a letter and up to 63 more letters, digits, dots, dashes or underscores', name);
  }
  const family = FAMILIES.find(({ prefix }) => prefix === SPEC.exec(name)?.groups?.prefix);
  if (family || registered.has(name)) {
    const owner = family ? `belongs to the built-in codes ${formOf(family)}` : 'is already registered';
    throw new ShardsmithError('ERR_EXISTS', `the name ${name} ${owner}`, { name });
  }
  registered.set(name, buildCustomCode(name, definition));
}

/** Computes a code's overhead, the losses that it survives, and what a repair reads. */
export function describeCode(spec: string): CodeDescription {
  return describe(resolveCode(spec).code);
}
