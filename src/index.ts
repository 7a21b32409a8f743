export { type Client, type ClientOptions, type CloseOptions, createClient } from './client.js';
export { currentHold, type Hold } from './core/hold.js';
export type { Duration, LockOptions, WaitOptions } from './options.js';
export {
  ClientClosedError,
  DuplicateCallError,
  type ErrorCode,
  KeyConflictError,
  LatchworkError,
  LockLostError,
  LockNotHeldError,
  LockTimeoutError,
  LockUpgradeError,
  RedisUnavailableError,
} from './errors.js';
export type { ClientEvents, HoldEvent, Kind, LostEvent, WaitEvent, Warning, WarningCode } from './events.js';
export type { ListedLock } from './locks/admin.js';
export type { FairLock } from './locks/fair-lock.js';
export type { FencedHold, FencedLock } from './locks/fenced-lock.js';
export type { MultiLock } from './locks/multi-lock.js';
export type { ReadWriteLock } from './locks/read-write-lock.js';
export type { RedLock } from './locks/red-lock.js';
export type { ExclusiveOptions, Holder, Inspection, Owner, RLock } from './locks/rlock.js';
export type { AsyncMethodDecorator } from './patterns/decorate.js';
export {
  type DecoratorOptions,
  DistributedLock,
  type DistributedLockOptions,
  RejectDuplicates,
  type RejectDuplicatesOptions,
} from './patterns/decorators.js';
export type { RunOnceOptions, RunOnceResult } from './patterns/run-once.js';
export type { RedisTarget } from './redis/target.js';
export type { CountDownLatch } from './sync/latch.js';
export type { Permit, PermitExpirableSemaphore } from './sync/permit-semaphore.js';
export type { SemaphoreOptions } from './sync/permits.js';
export type { LeaseContext, Semaphore, WithPermitOptions } from './sync/semaphore.js';
