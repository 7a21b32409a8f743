/* eslint-disable @typescript-eslint/no-explicit-any -- only `any` lets TypeScript match every method */
import type { ExclusiveOptions, RLock } from '../locks/rlock.js';
import {
  checkBoolean,
  checkLease,
  checkName,
  checkOptions,
  checkTerms,
  type Duration,
  SCOPED,
} from '../options.js';
import { DuplicateCallError } from '../errors.js';
import { type AsyncMethodDecorator, decorateWith } from './decorate.js';
import type { RunOnceResult } from './run-once/run-once.js';
import type { SingleFlightOptions } from './single-flight/options.js';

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
  /** @internal */
  [RUN_UNLESS_DUPLICATE]<T>(name: string, within: number, job: () => T): Promise<RunOnceResult<Awaited<T>>>;
}

/**
 * What both decorators take.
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
export interface DistributedLockOptions<This, Args extends any[]> extends DecoratorOptions<This, Args> {
  /** After this long the call rejects with `LockTimeoutError`. Without it, the call waits for ever. */
  waitTime?: Duration;
  /** A fixed lease. Without it the watchdog renews the hold. */
  leaseTime?: Duration;
  /** Use the fair lock. */
  fair?: boolean;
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

export function checkDecorator(options: { client: unknown; name: unknown }, more: string[]): void {
  checkOptions(options, ['client', 'name', ...more]);
  if (typeof options.client !== 'function') checkClient(options.client);
  if (typeof options.name !== 'function') checkName(options.name);
}

function checkClient(client: unknown): DecoratorClient {
  if (typeof (client as DecoratorClient | undefined)?.getLock !== 'function') {
    throw new TypeError('client must be a Latchwork client, or a function that returns one');
  }
  return client as DecoratorClient;
}

export function clientOf<This>({ client }: DecoratorOptions<This, any>, self: This): DecoratorClient {
  return typeof client === 'function' ? checkClient(client(self)) : client;
}

export function nameOf<Args extends any[]>({ name }: DecoratorOptions<any, Args>, args: Args): string {
  return typeof name === 'function' ? checkName(name(...args)) : name;
}

/** Runs the method under a lock, as `withLock` does. Inside it, `currentHold()` gives the hold. */
export function DistributedLock<This, Args extends any[]>(
  options: DistributedLockOptions<This, Args>,
): AsyncMethodDecorator<This, Args> {
  checkDecorator(options, ['waitTime', 'leaseTime', 'fair', 'reentrant']);
  const { fair = false, reentrant } = options;
  checkBoolean(fair, 'fair');
  const lockOptions =
    reentrant === undefined ? undefined : { reentrant: checkBoolean(reentrant, 'reentrant') };
  const { waitTime, leaseTime } = checkTerms(
    { waitTime: options.waitTime, leaseTime: options.leaseTime },
    SCOPED,
  );
  const terms = waitTime === Infinity && leaseTime === undefined ? undefined : { waitTime, leaseTime };
  return decorateWith('DistributedLock', (self, args, call) => {
    const client = clientOf(options, self);
    const name = nameOf(options, args);
    return (fair ? client.getFairLock(name, lockOptions) : client.getLock(name, lockOptions)).withLock(
      terms,
      call,
    );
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
