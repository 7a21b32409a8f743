/**
 * A module that gives a NestJS application its client, and decorators that find that client.
 * @module latchwork/nestjs
 */
export { DistributedLock, Idempotent, RejectDuplicates, RunOnce, type WithoutClient } from './decorators.js';
export { LatchworkModule, type LatchworkModuleAsyncOptions, type LatchworkModuleOptions } from './module.js';
