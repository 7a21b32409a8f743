/* eslint-disable @typescript-eslint/no-explicit-any -- only `any` lets TypeScript match every method */
import type { FencedLock } from '../locks/fenced/fenced-lock.js';
import type { ExclusiveOptions, RLock } from '../locks/rlock.js';
import {
  checkBoolean,
  checkLease,
  checkMemberCount,
  checkName,
  checkOptions,
  checkTerms,
  type Duration,
  SCOPED,
} from '../options.js';
import { DuplicateCallError } from '../errors.js';
import { type AsyncMethodDecorator, decorateWith } from './decorate.js';
import type { SingleFlightOptions } from './single-flight/options.js';
import type { RunOnceOptions, RunOnceResult } from './run-once/run-once.js';

/** The client's method behind `@RejectDuplicates`, which is no part of its API. */
export const RUN_UNLESS_DUPLICATE = Symbol.for('latchwork.runUnlessDuplicate');

/** A {@link Client}, as the decorators see it. */
export interface DecoratorClient {
  /** See {@link Client.getLock}. */
  getLock(name: string, options?: ExclusiveOptions): RLock;
  /** See {@link Client.getFairLock}. */
  getFairLock(name: string, options?: ExclusiveOptions): RLock;
  /** See {@link Client.singleFlight}. */
  singleFlight<T>(name: string, options: SingleFlightOptions, work: () => T): Promise<Awaited<T>>;
  /** See {@link Client.getFencedLock}. */
  getFencedLock(name: string, options?: ExclusiveOptions): FencedLock;
  /** See {@link Client.getMultiLock}. */
  getMultiLock(...members: [...(string | RLock)[], ExclusiveOptions]): RLock;
  /** See {@link Client.runOnce}. */
  runOnce<T>(name: string, options: RunOnceOptions, job: () => T): Promise<RunOnceResult<Awaited<T>>>;
  /** @internal */
  [RUN_UNLESS_DUPLICATE]<T>(name: string, within: number, job: () => T): Promise<RunOnceResult<Awaited<T>>>;
}

/**
 * What the decorators take.
 * @typeParam This - The instance.
 * @typeParam Args - The method's parameters.
 */
export interface DecoratorOptions<This, Args extends any[]> {
  /** A client, or a function that finds it on the instance. */
  client: DecoratorClient | ((self: This) => DecoratorClient);
  /** A name, or a function that makes it from the method's arguments. */
  name: string | NoInfer<(...args: Args) => string>;
}

/**
 * Options of {@link DistributedLock}.
 * @typeParam This - The instance.
 * @typeParam Args - The method's parameters.
 */
export interface DistributedLockOptions<This, Args extends any[]> extends Omit<
  DecoratorOptions<This, Args>,
  'name'
> {
  /** A name or several, or a function that makes them from the method's arguments. Several are a MultiLock. */
  name: string | readonly string[] | NoInfer<(...args: Args) => string | readonly string[]>;
  /** After this long the call rejects with `LockTimeoutError`. Without it, the call waits for ever. */
  waitTime?: Duration;
  /** A fixed lease. Without it the watchdog renews the hold. */
  leaseTime?: Duration;
  /** The watchdog stops after this long, so a method that hangs loses the lock. */
  maxHoldTime?: Duration;
  /** Use the fair lock. */
  fair?: boolean;
  /** Use the fenced lock, so that `currentHold()` is a `FencedHold`. It takes one name, and is not fair. */
  fenced?: boolean;
  /** With false, a nested call on the same name waits. The default is the client's. */
  reentrant?: boolean;
}

/**
 * Options of {@link RejectDuplicates}.
 * @typeParam This - The instance.
 * @typeParam Args - The method's parameters.
 */
export interface RejectDuplicatesOptions<This, Args extends any[]> extends DecoratorOptions<This, Args> {
  /** Also reject for this long after the start of a call that succeeded. */
  within?: Duration;
}

/**
 * Options of {@link RunOnce}.
 * @typeParam This - The instance.
 * @typeParam Args - The method's parameters.
 */
export interface RunOnceDecoratorOptions<This, Args extends any[]> extends DecoratorOptions<This, Args> {
  /** Skip if a run started less than this long ago. Keep it shorter than the schedule's period. */
  within: Duration;
}

export function checkDecorator(
  options: { client: unknown; name: unknown },
  more: string[],
  checkFixedName: (name: unknown) => unknown = checkName,
): void {
  checkOptions(options, ['client', 'name', ...more]);
  if (typeof options.client !== 'function') checkClient(options.client);
  if (typeof options.name !== 'function') checkFixedName(options.name);
}

function checkClient(client: unknown): DecoratorClient {
  if (typeof (client as DecoratorClient | undefined)?.getLock !== 'function') {
    throw new TypeError('client must be a Latchwork client, or a function that returns one');
  }
  return client as DecoratorClient;
}

export function clientOf<This>(
  { client }: Pick<DecoratorOptions<This, any>, 'client'>,
  self: This,
): DecoratorClient {
  return typeof client === 'function' ? checkClient(client(self)) : client;
}

export function nameOf<Args extends any[]>({ name }: DecoratorOptions<any, Args>, args: Args): string {
  return typeof name === 'function' ? checkName(name(...args)) : name;
}

/** Runs the method under a lock, as `withLock` does. Inside it, `currentHold()` gives the hold. */
export function DistributedLock<This, Args extends any[]>(
  options: DistributedLockOptions<This, Args>,
): AsyncMethodDecorator<This, Args> {
  const { name, fair = false, fenced = false, reentrant } = options ?? {};
  const checkNames = (names: unknown): string | string[] => {
    if (!Array.isArray(names)) return checkName(names);
    if (fenced) throw new TypeError('A fenced lock has one token, so it takes one name and not an array');
    return checkMemberCount(Array.from(names, checkName));
  };
  checkDecorator(
    options,
    ['waitTime', 'leaseTime', 'maxHoldTime', 'fair', 'fenced', 'reentrant'],
    checkNames,
  );
  checkBoolean(fair, 'fair');
  if (checkBoolean(fenced, 'fenced') && fair) throw new TypeError('A lock is either fair or fenced');
  const lockOptions =
    reentrant === undefined ? undefined : { reentrant: checkBoolean(reentrant, 'reentrant') };
  const { waitTime, leaseTime, maxHoldTime } = options;
  const terms = [waitTime, leaseTime, maxHoldTime].some((it) => it !== undefined)
    ? { waitTime, leaseTime, maxHoldTime }
    : undefined;
  checkTerms(terms, SCOPED);
  const factory = fair ? 'getFairLock' : fenced ? 'getFencedLock' : 'getLock';
  return decorateWith('DistributedLock', (self, args, call) => {
    const client = clientOf(options, self);
    const names = checkNames(typeof name === 'function' ? name(...args) : name);
    const lock: RLock =
      typeof names === 'string'
        ? client[factory](names, lockOptions)
        : client.getMultiLock(...names.map((each) => client[factory](each, lockOptions)), lockOptions ?? {});
    return lock.withLock(terms, call);
  });
}

/**
 * Rejects with `DuplicateCallError` while a call with the same name runs in any process. It never waits and
 * never re-enters. Inside the method, `currentHold()` gives the hold.
 */
export function RejectDuplicates<This, Args extends any[]>(
  options: RejectDuplicatesOptions<This, Args>,
): AsyncMethodDecorator<This, Args> {
  checkDecorator(options, ['within']);
  const within =
    options.within === undefined || options.within === 0 ? 0 : checkLease(options.within, 'within');
  return decorateWith('RejectDuplicates', async (self, args, call) => {
    const name = nameOf(options, args);
    const result = await clientOf(options, self)[RUN_UNLESS_DUPLICATE](name, within, call);
    if (!result.ran) throw new DuplicateCallError(name);
    return result.value;
  });
}

/**
 * Runs the method as `client.runOnce` does, for a schedule that fires on every pod. A call that is skipped gives
 * undefined. Inside the method, `currentHold()` gives the hold.
 */
export function RunOnce<This, Args extends any[]>(
  options: RunOnceDecoratorOptions<This, Args>,
): AsyncMethodDecorator<This, Args> {
  checkDecorator(options, ['within']);
  const within = checkLease(options.within, 'within');
  return decorateWith('RunOnce', async (self, args, call) => {
    const result = await clientOf(options, self).runOnce(nameOf(options, args), { within }, call);
    return result.ran ? result.value : undefined;
  });
}
