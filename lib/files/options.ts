import { checkWaitOptions, type WaitOptions } from '../base/clock.js';
import { invalidArgument } from '../base/errors.js';

const TYPES = { force: 'boolean', salvage: 'boolean', missing: 'boolean', onProgress: 'function' };

/** The checks that all file functions share. The text "false" must not count as leave to overwrite. */
export function checkFileOptions(options: WaitOptions): void {
  checkWaitOptions(options);
  for (const [name, type] of Object.entries(TYPES)) {
    const value: unknown = Reflect.get(options, name);
    if (value !== undefined && typeof value !== type) throw invalidArgument(name, `a ${type}`, value);
  }
}
