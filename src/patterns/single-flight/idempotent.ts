/* eslint-disable @typescript-eslint/no-explicit-any -- only `any` lets TypeScript match every method */
import { checkFunction, checkTerms, type Duration, SCOPED } from '../../options.js';
import { type AsyncMethodDecorator, decorateWith } from '../decorate.js';
import { checkDecorator, clientOf, type DecoratorOptions, nameOf } from '../decorators.js';
import { checkFingerprint, checkKeepFor } from './options.js';

/**
 * Options of {@link Idempotent}.
 * @typeParam This - The instance.
 * @typeParam Args - The method's parameters.
 */
export interface IdempotentOptions<This, Args extends any[]> extends DecoratorOptions<This, Args> {
  /** Makes a string that stands for the request. A name that comes again with another one is refused. */
  fingerprint?: NoInfer<(...args: Args) => string>;
  /** How long a repeated call gets the first one's value. The default is 24 hours. */
  keepFor?: Duration;
  /** How long a call waits for the first to end, before `LockTimeoutError`. Without it, it waits for ever. */
  waitTime?: Duration;
}

/**
 * Runs the method once for each name, as `singleFlight` does, and gives its value to every repeated call. After
 * a failure, or if the process that runs it dies, it runs again. Inside it, `currentHold()` gives the hold.
 */
export function Idempotent<This, Args extends any[]>(
  options: IdempotentOptions<This, Args>,
): AsyncMethodDecorator<This, Args> {
  checkDecorator(options, ['fingerprint', 'keepFor', 'waitTime']);
  const { fingerprint, keepFor = '24h', waitTime } = options;
  if (fingerprint !== undefined) checkFunction(fingerprint, 'fingerprint');
  checkTerms({ waitTime }, SCOPED);
  const fixed = { keepFor: checkKeepFor(keepFor), waitTime };
  return decorateWith('Idempotent', (self, args, call) => {
    const all = { ...fixed, fingerprint: fingerprint && checkFingerprint(fingerprint(...args)) };
    return clientOf(options, self).singleFlight(nameOf(options, args), all, call);
  });
}
