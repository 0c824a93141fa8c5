import { types } from 'node:util';

const { get: getLength } = Object.getOwnPropertyDescriptor(Object.getPrototypeOf(Uint8Array.prototype), 'length')!;

/** The length that the addon will see, whatever a subclass or a property claims. 0 if it is no typed array. */
export function lengthOf(value: unknown): number {
  return types.isTypedArray(value) ? getLength!.call(value) : 0;
}
