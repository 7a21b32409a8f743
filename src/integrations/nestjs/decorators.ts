/* eslint-disable @typescript-eslint/no-explicit-any -- only `any` lets TypeScript match every method */
import * as latchwork from '../../index.js';
import type {
  AsyncMethodDecorator,
  DistributedLockOptions,
  IdempotentOptions,
  RejectDuplicatesOptions,
  RunOnceDecoratorOptions,
} from '../../index.js';
import { injectedClient, requestClient } from './injection.js';

/**
 * A decorator's options, in which `client` defaults to the application's.
 * @typeParam Options - The options of the same decorator in `latchwork`.
 */
export type WithoutClient<Options extends Record<'client', unknown>> = Omit<Options, 'client'> &
  Partial<Pick<Options, 'client'>>;

function withInjectedClient<Options extends { client: unknown }, This, Args extends any[]>(
  makeDecorator: (options: Options) => AsyncMethodDecorator<This, Args>,
  options: WithoutClient<Options>,
): AsyncMethodDecorator<This, Args> {
  // Options that are no object go on as they are, to be refused there.
  if (typeof options !== 'object' || options?.client !== undefined) return makeDecorator(options as Options);
  const decorate = makeDecorator({ ...options, client: injectedClient } as Options);
  return (...decorated) => {
    const [prototype] = decorated;
    if (typeof prototype === 'function') {
      throw new TypeError(
        'Nest cannot inject a client for a static method, or without experimentalDecorators. Pass `client`.',
      );
    }
    requestClient(prototype as object);
    return decorate(...decorated) as unknown;
  };
}

/** Runs the method under a lock of the application's client. */
export function DistributedLock<This, Args extends any[]>(
  options: WithoutClient<DistributedLockOptions<This, Args>>,
): AsyncMethodDecorator<This, Args> {
  return withInjectedClient(latchwork.DistributedLock<This, Args>, options);
}

/** Rejects with `DuplicateCallError`, which is a 409, while a call with the same name runs in any process. */
export function RejectDuplicates<This, Args extends any[]>(
  options: WithoutClient<RejectDuplicatesOptions<This, Args>>,
): AsyncMethodDecorator<This, Args> {
  return withInjectedClient(latchwork.RejectDuplicates<This, Args>, options);
}

/** Runs the method once for each name, and gives its value to every repeated call. */
export function Idempotent<This, Args extends any[]>(
  options: WithoutClient<IdempotentOptions<This, Args>>,
): AsyncMethodDecorator<This, Args> {
  return withInjectedClient(latchwork.Idempotent<This, Args>, options);
}

/** Runs a `@Cron` method on one pod of the fleet. A call that is skipped gives undefined. */
export function RunOnce<This, Args extends any[]>(
  options: WithoutClient<RunOnceDecoratorOptions<This, Args>>,
): AsyncMethodDecorator<This, Args> {
  return withInjectedClient(latchwork.RunOnce<This, Args>, options);
}
