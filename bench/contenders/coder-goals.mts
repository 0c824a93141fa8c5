// The speeds that the raw coder is held to, on one thread.
import { atLeast, either, type Goal, KiB, MiB, US } from '../harness/suite.mjs';
import type { Job } from './job.mjs';

type Figures = Record<string, number>;

export const ISAL = 'ISA-L';
export const RONOMON = 'ronomon';
export const WASM = 'wasm';
/** The column of the memory limit, which is no peer. */
export const MEMORY = 'memory';
/** The column of our speed over that of the fastest peer. */
export const LEAD = '× best peer';

const HEADLINE_CODES = ['rs-10-4', 'rs-12-4'];

/** Our speed over that of the fastest peer. */
export function lead(figures: Figures): number {
  const peers = Object.keys(figures).filter((name) => name !== US && name !== MEMORY);
  return figures[US]! / Math.max(...peers.map((name) => figures[name]!));
}

/** Memory is at least as fast as any coder that ran on it, so a low reading cannot make a goal easier. */
export function memoryOf(figures: Figures): number {
  return Math.max(...Object.values(figures));
}

function nearMemory(speed: number, memory: number): Goal {
  return atLeast(80, (100 * speed) / memory, '% of memory');
}

/** Our speed over one peer's, if that peer ran. */
export function against(peer: string, bar: number, figures: Figures): Goal[] {
  return peer in figures ? [atLeast(bar, figures[US]! / figures[peer]!, `× ${peer}`)] : [];
}

/** A large call on two threads, against one on a single thread. Where memory cannot feed that, it is the bar. */
export function twoThreadGoal(layout: string, speed: number, oneThread: number, memory: number): Goal {
  const gain = atLeast(1.6, speed / oneThread, `× 1 thread on ${layout}`);
  return memory >= 1.6 * oneThread ? gain : either(gain, nearMemory(speed, memory));
}

/** `hasGfni` says that the peers multiply in one instruction, which leaves memory as everyone's limit. */
export function coderGoals(job: Job, figures: Figures, hasGfni: boolean): Goal[] {
  const { operation, code, shardBytes, lost, unaligned } = job;
  // Hitchhiker does more than the Reed-Solomon that it is raced against.
  if (unaligned || operation === 'verify' || operation === 'update' || code.startsWith('hhxor')) return [];
  if (shardBytes === 4 * KiB && code === 'rs-10-4' && operation === 'encode')
    return [...against(ISAL, 1, figures), ...against(RONOMON, 2, figures), ...against(WASM, 2, figures)];
  if (shardBytes !== 64 * KiB && shardBytes !== MiB) return [];

  const overPeers = (bar: number) => atLeast(bar, lead(figures), LEAD);
  const isHeadline = HEADLINE_CODES.includes(code) && operation !== 'decode';
  if (hasGfni || lost === 1 || code.startsWith('xor')) {
    const nearLimit = either(overPeers(0.95), nearMemory(figures[US]!, memoryOf(figures)));
    return [...against(ISAL, operation === 'checksum' ? 1.3 : 1, figures), nearLimit];
  }
  if (!isHeadline) return [overPeers(1.2)];
  return [overPeers(operation === 'checksum' ? 1.8 : 1.6)];
}
