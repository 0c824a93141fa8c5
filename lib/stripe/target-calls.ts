import { forwardAbort, type WaitOptions, withDeadline } from '../base/clock.js';
import { invalidArgument, toShardsmithError } from '../base/errors.js';
import type { Target } from '../targets/target.js';

/** Node makes a controller's signal at its first use, and slowly. Local targets never ask for it. */
export function callOptionsOf(controller: AbortController): { readonly signal: AbortSignal } {
  return {
    get signal() {
      return controller.signal;
    },
  };
}

/** Runs `call` under the deadline, types its errors, and tells it to stop if it is given up. */
export async function callTarget<T>(
  what: string,
  options: WaitOptions,
  call: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const stop = new AbortController();
  const stopListening = forwardAbort(stop, options.signal);
  try {
    stop.signal.throwIfAborted();
    return await withDeadline(Promise.resolve(call(stop.signal)), what, options);
  } catch (error) {
    stop.abort();
    throw toShardsmithError(error, `${what} failed`);
  } finally {
    stopListening();
  }
}

export function listNames(target: Target, prefix: string | undefined, options: WaitOptions): Promise<string[]> {
  return callTarget(`listing ${target.location}`, options, async (signal) => {
    const names: string[] = [];
    for await (const name of target.list({ prefix, signal })) names.push(name);
    return names;
  });
}

export function deleteName(target: Target, name: string, options: WaitOptions): Promise<void> {
  return callTarget(`deleting ${name} from ${target.location}`, options, (signal) => target.delete(name, { signal }));
}

export function renameName(target: Target, from: string, to: string, options: WaitOptions): Promise<void> {
  return callTarget(`renaming ${from} in ${target.location}`, options, (signal) => target.rename(from, to, { signal }));
}

export function identityOf(target: Target, options: WaitOptions): Promise<string> {
  return callTarget(`reaching ${target.location}`, options, async (signal) => {
    return (await target.identity?.({ signal })) ?? target.location;
  });
}

export function checkTarget(argument: string, value: unknown): Target {
  const target = value as Partial<Target> | undefined;
  const methods = [target?.create, target?.open, target?.list, target?.delete, target?.rename];
  if (typeof target?.location === 'string' && methods.every((method) => typeof method === 'function')) {
    return target as Target;
  }
  throw invalidArgument(argument, 'a Target, with location, create, open, list, delete and rename', value);
}

export function checkTargets(targets: unknown): Target[] {
  if (!Array.isArray(targets) || targets.length === 0) throw invalidArgument('targets', 'a list of targets', targets);
  return Array.from(targets, (target, i) => checkTarget(`targets[${i}]`, target));
}
