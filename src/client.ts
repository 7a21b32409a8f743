import { EventEmitter } from 'eventemitter3';
import { ClientClosedError } from './errors.js';
import type { ClientEvents } from './events.js';
import { describe } from './inspection/describe.js';
import type { Description, ListedObject } from './inspection/description.js';
import { listObjects } from './inspection/list.js';
import type { LeaseContext } from './leases/hold.js';
import { Reporter } from './leases/reporter.js';
import { Monitor } from './locks/activity/monitor.js';
import { type FairLock, FairPrimitive } from './locks/fair/fair-lock.js';
import { type FencedLock, TokenLock } from './locks/fenced/fenced-lock.js';
import { forceUnlock } from './locks/hash/admin.js';
import { Lock } from './locks/lock.js';
import { MemberSet, type MultiLock } from './locks/multi/multi-lock.js';
import { PlainPrimitive } from './locks/plain/plain-lock.js';
import { type ReadWriteLock, ReadWritePair } from './locks/read-write/read-write-lock.js';
import { type RedLock, RedPrimitive } from './locks/red/red-lock.js';
import type { ExclusiveOptions, RLock } from './locks/rlock.js';
import { adopt, type AdoptedHold, type AdoptOptions } from './locks/transfer/adopt.js';
import {
  checkBoolean,
  checkCount,
  checkDuration,
  checkFunction,
  checkLease,
  checkMemberCount,
  checkName,
  checkOptions,
  type Duration,
} from './options.js';
import { bind, detach, sealed } from './ownership/index.js';
import { RUN_UNLESS_DUPLICATE } from './patterns/decorators.js';
import { LeaderElection, type LeaderElectionOptions } from './patterns/election/election.js';
import { clearRun } from './patterns/run-once/record.js';
import {
  runOnce,
  type RunOnceOptions,
  type RunOnceResult,
  runUnlessDuplicate,
} from './patterns/run-once/run-once.js';
import type { SingleFlightOptions } from './patterns/single-flight/options.js';
import { SingleFlights, type Work } from './patterns/single-flight/single-flight.js';
import type { CredentialsProvider } from './redis/connection/login.js';
import { ping } from './redis/ping.js';
import type { RedisTarget } from './redis/target.js';
import { CountDownLatch } from './sync/latch/latch.js';
import { RateLimiter, type RateLimiterOptions } from './sync/rate-limiter/rate-limiter.js';
import { PermitExpirableSemaphore } from './sync/semaphore/expirable-semaphore.js';
import type { SemaphoreOptions } from './sync/semaphore/permit-counter.js';
import { Semaphore } from './sync/semaphore/semaphore.js';
import { type Services, startServices, stopServices } from './waiting/services.js';

/** Options of {@link createClient}. */
export interface ClientOptions {
  /** Where Redis is. The default is the local server. */
  redis?: RedisTarget;
  /** Called for each new connection, for a password that changes, such as a cloud's token. */
  credentials?: CredentialsProvider;
  /** Goes before every name. With none, the lock `x` is the key `x`, as in Redisson. */
  keyPrefix?: string;
  /** The lease of a hold that gives no `leaseTime`, renewed every third of it. The default is 30 s. */
  watchdogTimeout?: Duration;
  /** How long any call rides out one outage before `RedisUnavailableError`. The default is 10 s. */
  outageTimeout?: Duration;
  /**
   * How many replicas must have a grant or a renewal before it counts. The default, `'auto'`, is all
   * that work. 0 turns it off.
   */
  replicaAck?: 'auto' | number;
  /** The default for every exclusive lock, which is true. With false the holder waits like anyone else. */
  reentrant?: boolean;
}

/** Options of {@link Client.close}. */
export interface CloseOptions {
  /** How long holders have to finish. The default is 5 s. */
  grace?: Duration;
}

/** Options of {@link Client.ping}. */
export interface PingOptions {
  /** How long to try. The default is 1 s. */
  timeout?: Duration;
}

/**
 * Takes one kind of event.
 * @typeParam Event - The event's name.
 */
export type Listener<Event extends keyof ClientEvents> = (...payload: ClientEvents[Event]) => void;

/** Makes locks and synchronizers, and emits {@link ClientEvents}. One client serves a whole process. */
export class Client extends EventEmitter<ClientEvents> {
  readonly #services: Services;
  readonly #reentrant: boolean;
  readonly #flights: SingleFlights;
  #closed: Promise<void> | undefined;

  /** The same as {@link createClient}. */
  constructor(options: ClientOptions = {}) {
    super();
    // Not left to the general check, whose message would show a URL's password.
    if (typeof options === 'string')
      throw new TypeError('Pass the URL as an option: createClient({ redis: url })');
    checkOptions(options, [
      'redis',
      'credentials',
      'keyPrefix',
      'watchdogTimeout',
      'outageTimeout',
      'replicaAck',
      'reentrant',
    ]);
    const { redis = {}, keyPrefix = '', replicaAck = 'auto', reentrant = true } = options;
    const { watchdogTimeout = '30s', outageTimeout = '10s' } = options;
    const { credentials } = options;
    // Not left to the general check either.
    if (credentials !== undefined && typeof credentials !== 'function')
      throw new TypeError('credentials must be a function that gives { username?, password }');
    if (typeof keyPrefix !== 'string') throw new TypeError('keyPrefix must be a string');
    this.#reentrant = checkBoolean(reentrant, 'reentrant');
    const settings = {
      redis,
      credentials,
      keyPrefix: keyPrefix && checkName(keyPrefix),
      watchdogTimeout: checkLease(watchdogTimeout, 'watchdogTimeout'),
      outageTimeout: checkLease(outageTimeout, 'outageTimeout'),
      replicaAck: replicaAck === 'auto' ? replicaAck : checkCount(replicaAck, "replicaAck, unless 'auto',"),
    };
    this.#services = startServices(settings, new Reporter(this));
    this.#services.coordinator.observer = new Monitor(this.#services);
    this.#flights = new SingleFlights(this.#services);
  }

  /** Calls `listener` for each such event. */
  override on<Event extends keyof ClientEvents>(
    event: Event,
    listener: Listener<Event>,
    context?: unknown,
  ): this {
    return super.on(event, listener as never, context);
  }

  /** Calls `listener` for the next such event. */
  override once<Event extends keyof ClientEvents>(
    event: Event,
    listener: Listener<Event>,
    context?: unknown,
  ): this {
    return super.once(event, listener as never, context);
  }

  /** Removes `listener`, or else all listeners of the event. */
  override off<Event extends keyof ClientEvents>(
    event: Event,
    listener?: Listener<Event>,
    context?: unknown,
    once?: boolean,
  ): this {
    return super.off(event, listener as never, context, once);
  }

  /** The plain reentrant lock: the fastest, and the one to start with. */
  getLock(name: string, options?: ExclusiveOptions): RLock {
    return new Lock(
      this.#services,
      new PlainPrimitive(this.#services, checkName(name)),
      this.#isReentrant(options),
    );
  }

  /** A lock that is granted strictly in order of arrival, across processes. */
  getFairLock(name: string, options?: ExclusiveOptions): FairLock {
    return new Lock(
      this.#services,
      new FairPrimitive(this.#services, checkName(name)),
      this.#isReentrant(options),
    );
  }

  /** A lock whose every hold has a token, larger than every earlier holder's. */
  getFencedLock(name: string, options?: ExclusiveOptions): FencedLock {
    return new TokenLock(this.#services, checkName(name), this.#isReentrant(options));
  }

  /** Many readers or one writer. `options` are for the write lock. */
  getReadWriteLock(name: string, options?: ExclusiveOptions): ReadWriteLock {
    return new ReadWritePair(this.#services, checkName(name), this.#isReentrant(options));
  }

  /** All or nothing of any mix of names and locks, from any clients. Options may come last. */
  getMultiLock(...members: (string | RLock)[] | [...(string | RLock)[], ExclusiveOptions]): MultiLock {
    const [given, reentrant] = this.#splitMembers(members);
    return new Lock(this.#services, new MemberSet(this.#services, given), reentrant);
  }

  /** A majority of plain locks, each from a client of an independent server. Options may come last. */
  getRedLock(...members: RLock[] | [...RLock[], ExclusiveOptions]): RedLock {
    const [given, reentrant] = this.#splitMembers(members);
    return new Lock(this.#services, new RedPrimitive(this.#services, given), reentrant);
  }

  /** A count of permits. */
  getSemaphore(name: string, options: SemaphoreOptions = {}): Semaphore {
    return new Semaphore(this.#services, checkName(name), options);
  }

  /** A semaphore whose every permit has an id and a lease. */
  getPermitExpirableSemaphore(name: string, options: SemaphoreOptions = {}): PermitExpirableSemaphore {
    return new PermitExpirableSemaphore(this.#services, checkName(name), options);
  }

  /** At most `rate` permits in any window of `per`. Without options it uses the limit that Redis has. */
  getRateLimiter(name: string, options?: RateLimiterOptions): RateLimiter {
    return new RateLimiter(this.#services, checkName(name), options);
  }

  /** Lets callers wait until a count reaches zero. */
  getCountDownLatch(name: string): CountDownLatch {
    return new CountDownLatch(this.#services.store, this.#services.coordinator, checkName(name));
  }

  /** Makes one process of a fleet the leader. */
  getLeaderElection(name: string, options: LeaderElectionOptions = {}): LeaderElection {
    return new LeaderElection(this.#services, checkName(name), options);
  }

  /**
   * Runs `job` unless it is running anywhere or has already run. Rejects as `withLock` does, and never
   * re-enters. Without `waitTime` it does not wait for a run that is going, and one that fails still counts.
   */
  async runOnce<T>(
    name: string,
    options: RunOnceOptions,
    job: (context: LeaseContext) => T,
  ): Promise<RunOnceResult<Awaited<T>>> {
    return await runOnce(this.#services, checkName(name), options, job);
  }

  /** @internal */
  [RUN_UNLESS_DUPLICATE]<T>(name: string, within: number, job: () => T): Promise<RunOnceResult<Awaited<T>>> {
    return runUnlessDuplicate(this.#services, name, within, job);
  }

  /**
   * One caller in the fleet runs `work`. Those that come meanwhile wait, and get its value or an error with its
   * name, message and `code`. If the runner dies or loses its lock, a waiter runs its own `work`.
   */
  singleFlight<T>(name: string, work: (context: LeaseContext) => T): Promise<Awaited<T>>;
  /** The same, with options. */
  singleFlight<T>(
    name: string,
    options: SingleFlightOptions | undefined,
    work: (context: LeaseContext) => T,
  ): Promise<Awaited<T>>;
  singleFlight<T>(
    name: string,
    first: SingleFlightOptions | undefined | Work<T>,
    second?: Work<T>,
  ): Promise<Awaited<T>> {
    return sealed(this.#flights.call(name, first, second));
  }

  /**
   * Takes over the lock of a ticket from {@link Hold.transfer}, with no gap. Only one caller can: any other, and
   * one that comes after the ticket has expired, gets `LockLostError`.
   */
  adopt(ticket: string, options?: AdoptOptions): Promise<AdoptedHold> {
    return adopt(this.#services, ticket, options);
  }

  /**
   * Describes an object of any kind, with its holders and waiters. Gives null for a free lock or an open latch, and
   * rejects with `KeyConflictError` for other data.
   */
  async inspect(name: string): Promise<Description | null> {
    return await describe(this.#services.store, checkName(name));
  }

  /** Frees a lock of any kind whoever holds it, and tells whether anyone did. It deletes nothing but locks. */
  async forceUnlock(name: string): Promise<boolean> {
    return await forceUnlock(this.#services, checkName(name), 'any');
  }

  /** Forgets the last run of a `runOnce` job, so that the next call runs it. Tells whether one was on record. */
  async clearRun(name: string): Promise<boolean> {
    return await clearRun(this.#services.store, checkName(name));
  }

  /** The objects whose names match a Redis glob, found by SCAN. */
  list(pattern = '*'): AsyncIterable<ListedObject> {
    return listObjects(this.#services.store, checkName(pattern));
  }

  /**
   * Resolves once locks can be taken: every primary takes a write, its replicas acknowledge it, and grants are not
   * paused. Rejects with `RedisUnavailableError` after `timeout`, and with `ClientClosedError` once closing begins.
   */
  async ping(options: PingOptions = {}): Promise<void> {
    checkOptions(options, ['timeout']);
    const timeout = checkLease(options.timeout ?? '1s', 'timeout');
    if (this.#closed) throw new ClientClosedError('ping');
    await ping(this.#services.store.transport, timeout);
  }

  /** Runs `fn` as a new flow, which holds nothing, and for which no holder waits. */
  detach<T>(fn: () => T): T {
    return detach(checkFunction(fn, 'The callback'));
  }

  /** Ties `fn` to the present flow, whoever calls it later, and says that the holder waits for it. */
  bind<This, Args extends unknown[], Result>(
    fn: (this: This, ...args: Args) => Result,
  ): (this: This, ...args: Args) => Result {
    return bind(checkFunction(fn, 'The callback'));
  }

  /**
   * Rejects waiters and new acquisitions, and lets holders finish for up to `grace`. Then it aborts their
   * signals, leaves their leases to run out, since their work may still be running, and disconnects.
   */
  async close(options: CloseOptions = {}): Promise<void> {
    checkOptions(options, ['grace']);
    const grace = checkDuration(options.grace ?? '5s', 'grace');
    await (this.#closed ??= stopServices(this.#services, grace));
  }

  /** Closes it. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #isReentrant(options: ExclusiveOptions | undefined): boolean {
    if (options === undefined) return this.#reentrant;
    checkOptions(options, ['reentrant']);
    return options.reentrant === undefined ? this.#reentrant : checkBoolean(options.reentrant, 'reentrant');
  }

  #splitMembers(args: unknown[]): [members: unknown[], reentrant: boolean] {
    const last = args.at(-1);
    const hasOptions = typeof last === 'object' && last !== null && !('name' in last) && !Array.isArray(last);
    const members = checkMemberCount(hasOptions ? args.slice(0, -1) : args);
    return [members, this.#isReentrant(hasOptions ? last : undefined)];
  }
}

/** Makes a client. It connects on first use, and keeps the process alive only while it has work to do. */
export function createClient(options: ClientOptions = {}): Client {
  return new Client(options);
}
