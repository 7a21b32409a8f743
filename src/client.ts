import { EventEmitter } from 'eventemitter3';
import { Engine } from './core/engine.js';
import { currentFlow, detach, runIn } from './ownership/flow.js';
import {
  checkBoolean,
  checkCount,
  checkDuration,
  checkFunction,
  checkLease,
  checkName,
  checkOptions,
  type Duration,
} from './options.js';
import { Reporter } from './core/reporter.js';
import type { ClientEvents } from './events.js';
import { forceUnlock, inspectLock, type ListedLock, listLocks } from './locks/admin.js';
import { type FairLock, FairPrimitive } from './locks/fair-lock.js';
import { type FencedHold, type FencedLock, FencedPrimitive } from './locks/fenced-lock.js';
import { PlainPrimitive } from './locks/lock.js';
import type { Member } from './locks/gathering.js';
import { MemberSet, type MultiLock } from './locks/multi-lock.js';
import { ReadWritePair, type ReadWriteLock } from './locks/read-write-lock.js';
import { MajorityLock, type RedLock } from './locks/red-lock.js';
import type { ExclusiveOptions, Inspection, RLock } from './locks/rlock.js';
import { PrimitiveLock, SingleLock } from './locks/single-lock.js';
import { runOnce, type RunOnceOptions, type RunOnceResult } from './patterns/run-once.js';
import type { RedisTarget } from './redis/target.js';
import { CountDownLatch } from './sync/latch.js';
import { PermitExpirableSemaphore } from './sync/permit-semaphore.js';
import type { SemaphoreOptions } from './sync/permits.js';
import { type LeaseContext, Semaphore } from './sync/semaphore.js';

const MAX_MEMBERS = 10_000;

/** Options of {@link createClient}. */
export interface ClientOptions {
  /** Where Redis is. The default is the local server. */
  redis?: RedisTarget;
  /** Goes before every name. With none, the lock `x` is the key `x`, as in Redisson. */
  keyPrefix?: string;
  /** The lease of a hold that gives no `leaseTime`, renewed every third of it. The default is 30 s. */
  watchdogTimeout?: Duration;
  /** How long any call rides out one outage before `RedisUnavailableError`. The default is 10 s. */
  outageTimeout?: Duration;
  /**
   * How many replicas must have a grant or a renewal before it counts. The default, `'auto'`, is one wherever
   * the primary has any. 0 turns it off.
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

/** Makes locks and synchronizers, and emits {@link ClientEvents}. One client serves a whole process. */
export class Client extends EventEmitter<ClientEvents> {
  /** @internal */
  readonly engine: Engine;
  private readonly reentrant: boolean;

  /** @internal */
  constructor(options: ClientOptions) {
    super();
    // Not left to the general check, whose message would show a URL's password.
    if (typeof options === 'string')
      throw new TypeError('Pass the URL as an option: createClient({ redis: url })');
    checkOptions(options, [
      'redis',
      'keyPrefix',
      'watchdogTimeout',
      'outageTimeout',
      'replicaAck',
      'reentrant',
    ]);
    const { redis = {}, keyPrefix = '', replicaAck = 'auto', reentrant = true } = options;
    const { watchdogTimeout = '30s', outageTimeout = '10s' } = options;
    if (typeof keyPrefix !== 'string') throw new TypeError('keyPrefix must be a string');
    this.reentrant = checkBoolean(reentrant, 'reentrant');
    const settings = {
      redis,
      keyPrefix: keyPrefix && checkName(keyPrefix),
      watchdogTimeout: checkLease(watchdogTimeout, 'watchdogTimeout'),
      outageTimeout: checkLease(outageTimeout, 'outageTimeout'),
      replicaAck: replicaAck === 'auto' ? replicaAck : checkCount(replicaAck, "replicaAck, unless 'auto',"),
    };
    this.engine = new Engine(settings, new Reporter(this));
  }

  /** The plain reentrant lock: the fastest, and the one to start with. */
  getLock(name: string, options?: ExclusiveOptions): RLock {
    return new SingleLock(new PlainPrimitive(this.engine, checkName(name)), this.isReentrant(options));
  }

  /** A lock that is granted strictly in order of arrival, across processes. */
  getFairLock(name: string, options?: ExclusiveOptions): FairLock {
    return new SingleLock(new FairPrimitive(this.engine, checkName(name)), this.isReentrant(options));
  }

  /** A lock whose every hold has a token, larger than every earlier holder's. */
  getFencedLock(name: string, options?: ExclusiveOptions): FencedLock {
    const primitive = new FencedPrimitive(this.engine, checkName(name));
    return new SingleLock<FencedHold>(primitive, this.isReentrant(options));
  }

  /** Many readers or one writer. `options` are for the write lock. */
  getReadWriteLock(name: string, options?: ExclusiveOptions): ReadWriteLock {
    return new ReadWritePair(this.engine, checkName(name), this.isReentrant(options));
  }

  /** All or nothing of any mix of names and locks, from any clients. Options may come last. */
  getMultiLock(...members: (string | RLock)[] | [...(string | RLock)[], ExclusiveOptions]): MultiLock {
    const [given, reentrant] = this.splitMembers(members);
    const locks: Member[] = [];
    for (const member of given) {
      if (member instanceof MemberSet) locks.push(...member.members);
      else if (member instanceof PrimitiveLock) locks.push(member as Member);
      else if (Array.isArray(member)) throw new TypeError('Spread the members: getMultiLock(...names)');
      else locks.push(new SingleLock(new PlainPrimitive(this.engine, checkName(member)), true));
    }
    return new MemberSet(this.engine, checkMemberCount(locks), reentrant);
  }

  /** A majority of plain locks, each from a client of an independent server. Options may come last. */
  getRedLock(...members: RLock[] | [...RLock[], ExclusiveOptions]): RedLock {
    const [given, reentrant] = this.splitMembers(members);
    const locks = given.map((member) => {
      if (member instanceof SingleLock && member.primitive.kind === 'lock') return member as SingleLock;
      throw new TypeError('The members of a RedLock must come from getLock');
    });
    return new MajorityLock(this.engine, locks, reentrant);
  }

  /** A count of permits. */
  getSemaphore(name: string, options: SemaphoreOptions = {}): Semaphore {
    return new Semaphore(this.engine, checkName(name), options);
  }

  /** A semaphore whose every permit has an id and a lease. */
  getPermitExpirableSemaphore(name: string, options: SemaphoreOptions = {}): PermitExpirableSemaphore {
    return new PermitExpirableSemaphore(this.engine, checkName(name), options);
  }

  /** Lets callers wait until a count reaches zero. */
  getCountDownLatch(name: string): CountDownLatch {
    return new CountDownLatch(this.engine, checkName(name));
  }

  /**
   * Runs `job` unless it is running anywhere or has already run. A run that fails still counts. Rejects as
   * `withLock` does. It never waits and never re-enters.
   */
  async runOnce<T>(
    name: string,
    options: RunOnceOptions,
    job: (context: LeaseContext) => T,
  ): Promise<RunOnceResult<Awaited<T>>> {
    return await runOnce(this.engine, checkName(name), options, job);
  }

  /** Who holds a lock of any kind, or null if it is free. */
  async inspect(name: string): Promise<Inspection | null> {
    return await inspectLock(this.engine, checkName(name), 'any');
  }

  /** Frees a lock of any kind whoever holds it, and tells whether anyone did. It deletes nothing but locks. */
  async forceUnlock(name: string): Promise<boolean> {
    return await forceUnlock(this.engine, checkName(name), 'any');
  }

  /** The held locks whose names match a Redis glob, found by SCAN. */
  list(pattern = '*'): AsyncIterable<ListedLock> {
    return listLocks(this.engine, checkName(pattern));
  }

  /** Runs `fn` as a new flow, which holds nothing. */
  detach<T>(fn: () => T): T {
    return detach(checkFunction(fn, 'The callback'));
  }

  /** Ties `fn` to the present flow, whoever calls it later. */
  bind<This, Args extends unknown[], Result>(
    fn: (this: This, ...args: Args) => Result,
  ): (this: This, ...args: Args) => Result {
    checkFunction(fn, 'The callback');
    const flow = currentFlow();
    return function (...args) {
      return runIn(flow, () => fn.apply(this, args));
    };
  }

  /**
   * Rejects waiters and new acquisitions, and lets holders finish for up to `grace`. Then it aborts their
   * signals, leaves their leases to run out, since their work may still be running, and disconnects.
   */
  async close(options: CloseOptions = {}): Promise<void> {
    checkOptions(options, ['grace']);
    await this.engine.close(checkDuration(options.grace ?? '5s', 'grace'));
  }

  /** Closes it. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  private isReentrant(options: ExclusiveOptions | undefined): boolean {
    if (options === undefined) return this.reentrant;
    checkOptions(options, ['reentrant']);
    return options.reentrant === undefined ? this.reentrant : checkBoolean(options.reentrant, 'reentrant');
  }

  private splitMembers(args: unknown[]): [members: unknown[], reentrant: boolean] {
    const last = args.at(-1);
    const hasOptions = typeof last === 'object' && last !== null && !('name' in last) && !Array.isArray(last);
    const members = checkMemberCount(hasOptions ? args.slice(0, -1) : args);
    return [members, this.isReentrant(hasOptions ? last : undefined)];
  }
}

function checkMemberCount<T>(members: T[]): T[] {
  if (members.length === 0 || members.length > MAX_MEMBERS) {
    throw new RangeError(`There must be from 1 to ${MAX_MEMBERS} members, not ${members.length}`);
  }
  return members;
}

/** Makes a client. It connects on first use, and keeps the process alive from then until `close()`. */
export function createClient(options: ClientOptions = {}): Client {
  return new Client(options);
}
