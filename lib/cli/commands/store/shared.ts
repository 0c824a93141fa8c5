import type { Command } from 'commander';
import type { PassOptions } from '../../../repair/pacer.js';
import { type GroupProblem, openStore, type Store, type TargetSpec } from '../../../store/index.js';
import { addCommonFlags, type CommonFlags, commonOptions } from '../../options.js';
import { runJob } from '../../progress.js';
import { formatRange } from '../../quantities.js';
import { printNote } from '../../terminal.js';

export type Job = Pick<PassOptions, 'signal' | 'onProgress'>;

export const TARGET_SYNTAX = 'a directory or URL, then ,domain=NAME and ,type=ssd|disk|archive if you wish';

/** A command whose first argument is the store. */
export function addStoreCommand(parent: Command, name: string, description: string): Command {
  const command = parent
    .command(name)
    .description(description)
    .argument('<store>', 'a directory, or a postgres:// URL');
  return addCommonFlags(command);
}

export function withStore<T>(
  location: string,
  flags: CommonFlags,
  verb: string,
  work: (store: Store, job: Job) => Promise<T>,
): Promise<T> {
  return runJob(verb, async (job) => {
    const store = await openStore(location, { ...commonOptions(flags), signal: job.signal, background: 'none' });
    return work(store, job).finally(() => store.close());
  });
}

/** With no node and no open store, nothing else frees what earlier commands replaced or deleted. */
export async function cleanUp(store: Store, { signal }: Job): Promise<void> {
  for (const { message } of (await store.cleanUp({ signal })).errors) printNote(`warning: ${message}`);
}

/** `/mnt/a,domain=rack1,type=ssd`. Any other comma is part of the location. */
export function parseTarget(text: string): TargetSpec {
  const [, location, name, value] = /^(.+),\s*(domain|type)=([^,]*)$/is.exec(text) ?? [];
  return location ? { ...parseTarget(location), [name!.toLowerCase()]: value!.trim() } : { location: text };
}

export function collectTarget(text: string, earlier: TargetSpec[] = []): TargetSpec[] {
  return [...earlier, parseTarget(text)];
}

export function describeProblems(heading: string, problems: readonly GroupProblem[]): string[] {
  return problems.map((problem) => {
    const range = problem.length > 0 ? `, ${formatRange(problem)}` : '';
    return `${heading}: ${problem.key}${range}: ${problem.error.message}`;
  });
}
