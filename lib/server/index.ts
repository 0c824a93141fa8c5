export type { Grant, TokenMode } from '../targets/node/token.js';
export { createNodeHandler, type NodeHandler, type NodeHandlerOptions } from './handler.js';
export { type NodeOptions, type StorageNode, startNode } from './listen.js';
export { createToken, type TokenOptions } from './mint.js';
