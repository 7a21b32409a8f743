export {
  Client,
  type ClientOptions,
  type CloseOptions,
  createClient,
  type Listener,
  type PingOptions,
} from './client.js';
export type { Hold, LeaseContext, TransferOptions } from './leases/hold.js';
export { currentHold } from './leases/scope.js';
export type { Duration, LockOptions, WaitOptions } from './options.js';
export {
  ClientClosedError,
  DeadlockError,
  DuplicateCallError,
  type ErrorCode,
  FingerprintMismatchError,
  KeyConflictError,
  LatchBrokenError,
  LatchworkError,
  LockLostError,
  LockNotHeldError,
  LockTimeoutError,
  LockUpgradeError,
  RedisUnavailableError,
  UnstorableResultError,
} from './errors.js';
export type { ClientEvents, HoldEvent, Kind, LostEvent, WaitEvent, Warning, WarningCode } from './events.js';
export type {
  BaseDescription,
  Description,
  ElectionDescription,
  LatchDescription,
  LimiterDescription,
  ListedObject,
  LockDescription,
  RunDescription,
  SemaphoreDescription,
} from './inspection/description.js';
export type { FairLock } from './locks/fair/fair-lock.js';
export type { FencedHold, FencedLock } from './locks/fenced/fenced-lock.js';
export type { MultiLock } from './locks/multi/multi-lock.js';
export type { ReadWriteLock } from './locks/read-write/read-write-lock.js';
export type { RedLock } from './locks/red/red-lock.js';
export type {
  ExclusiveOptions,
  Holder,
  Inspection,
  ListedLock,
  Owner,
  RLock,
  WaitingCall,
} from './locks/rlock.js';
export type { AdoptedHold, AdoptOptions } from './locks/transfer/adopt.js';
export type { AsyncMethodDecorator } from './patterns/decorate.js';
export {
  type DecoratorClient,
  type DecoratorOptions,
  DistributedLock,
  type DistributedLockOptions,
  RejectDuplicates,
  type RejectDuplicatesOptions,
  RunOnce,
  type RunOnceDecoratorOptions,
} from './patterns/decorators.js';
export type { CampaignOptions, LeaderTerm } from './patterns/election/campaign.js';
export type { LeaderElection, LeaderElectionOptions } from './patterns/election/election.js';
export type { Leader } from './patterns/election/observer.js';
export type { LastRun } from './patterns/run-once/record.js';
export type { RunOnceOptions, RunOnceResult } from './patterns/run-once/run-once.js';
export { Idempotent, type IdempotentOptions } from './patterns/single-flight/idempotent.js';
export type { SingleFlightOptions } from './patterns/single-flight/options.js';
export type { Credentials, CredentialsProvider } from './redis/connection/login.js';
export type { NodeRedisClient, NodeRedisOptions } from './redis/templates/node-redis.js';
export type { RedisTarget } from './redis/target.js';
export type { CountDownLatch, RoundOptions } from './sync/latch/latch.js';
export type { Consumption, RateLimiter, RateLimiterOptions } from './sync/rate-limiter/rate-limiter.js';
export type { PermitExpirableSemaphore } from './sync/semaphore/expirable-semaphore.js';
export type { SemaphoreOptions } from './sync/semaphore/permit-counter.js';
export type { Semaphore, WithPermitOptions } from './sync/semaphore/semaphore.js';
export type { Permit } from './sync/semaphore/permit.js';
