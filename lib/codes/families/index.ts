import type { Family } from '../code.js';
import { hhxor } from './hhxor.js';
import { lrc } from './lrc.js';
import { rs } from './rs.js';
import { rsLegacy } from './rs-legacy.js';
import { rsVandermonde } from './rs-vandermonde.js';
import { xor } from './xor.js';

export const FAMILIES: readonly Family[] = [rs, rsVandermonde, rsLegacy, xor, hhxor, lrc];
