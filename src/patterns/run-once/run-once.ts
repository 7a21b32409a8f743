import type { GrantHold } from '../../leases/grant.js';
import { type LeaseContext, LeaseHandle } from '../../leases/hold.js';
import { whileHolding } from '../../leases/scope.js';
import { holdersOf } from '../../locks/timeout.js';
import {
  checkFunction,
  checkLease,
  checkOptions,
  checkTerms,
  type Duration,
  SCOPED,
  type Terms,
  labelled,
} from '../../options.js';
import { setImmediate } from '../../util/time.js';
import type { Services } from '../../waiting/services.js';
import { timeoutError } from '../../waiting/timeout.js';
import { Run } from './run.js';
import { checkTick } from './tick.js';

/** Redis's answer to skip ends the wait, so these terms never wait for a holder. */
const TERMS: Terms = { ...SCOPED, reentrant: false };

/** What counts as the same run. */
export type RunOnceOptions =
  | {
      /** Skip if a run started less than this long ago, by Redis's clock. */
      within: Duration;
      /**
       * Wait this long for a run that is going, and skip only for one that succeeded. After this long the
       * call rejects with `LockTimeoutError`.
       */
      waitTime?: Duration;
      /** Cancels the call until the job begins. */
      signal?: AbortSignal;
      /** Names the job in `inspect` and `list`. The default is its function's name. */
      label?: string;
      /** Only one of `within` and `tick` may be given. */
      tick?: undefined;
    }
  | {
      /**
       * The scheduled time, as a `Date` or epoch milliseconds: a whole second, at most 10 minutes ahead of
       * Redis's clock. Skip if this tick or a later one has started, or if it is more than seven days old.
       */
      tick: Date | number;
      /** Cancels the call until the job begins. */
      signal?: AbortSignal;
      /** Names the job in `inspect` and `list`. The default is its function's name. */
      label?: string;
      /** Only one of `within` and `tick` may be given. */
      within?: undefined;
      /** It goes with `within` only. */
      waitTime?: undefined;
    };

/**
 * Whether the job ran here.
 * @typeParam T - The job's result.
 */
export type RunOnceResult<T> =
  | {
      /** It ran here. */
      ran: true;
      /** Its result. */
      value: T;
    }
  | {
      /** It is running or has run elsewhere. */
      ran: false;
    };

type RunServices = Pick<Services, 'store' | 'grants' | 'coordinator'>;

async function perform<T>(
  { coordinator }: RunServices,
  run: Run,
  terms: Terms,
  job: (context: LeaseContext) => T,
  failureCounts: boolean,
): Promise<RunOnceResult<Awaited<T>>> {
  const hold = (await coordinator.request(run, terms)) as GrantHold | false;
  if (run.skipped) return { ran: false };
  if (!hold) throw await timeoutError(run, terms.waitTime, holdersOf(run));
  if (failureCounts) run.ending = 'failed';
  if (run.recorded) {
    run.confirm(hold.grant.owner);
    // Lets that leave first, since the job may block the event loop.
    await new Promise<void>((resolve) => setImmediate(resolve));
  }
  const value = await whileHolding(hold, async () => {
    const result = await hold.handle.run(() => job(new LeaseHandle(hold)));
    run.ending = 'succeeded';
    return result;
  });
  return { ran: true, value };
}

export function runOnce<T>(
  services: RunServices,
  name: string,
  options: RunOnceOptions,
  job: (context: LeaseContext) => T,
): Promise<RunOnceResult<Awaited<T>>> {
  checkOptions(options, ['within', 'tick', 'waitTime', 'signal', 'label']);
  checkFunction(job, 'The job');
  const { within, tick, waitTime, signal, label } = options;
  if ((within === undefined) === (tick === undefined)) throw new TypeError('Give either within or tick');
  const untilSuccess = waitTime !== undefined;
  if (untilSuccess && tick !== undefined) throw new TypeError('waitTime goes with within, not with tick');
  const rule =
    tick === undefined
      ? { within: checkLease(within, 'within'), untilSuccess }
      : { within: 0, tick: checkTick(tick) };
  const terms = labelled(checkTerms({ waitTime, signal, label }, TERMS), job);
  return perform(services, new Run(services, name, rule), terms, job, !untilSuccess);
}

/** Like `runOnce`, but a run that throws may be repeated at once. */
export function runUnlessDuplicate<T>(
  services: RunServices,
  name: string,
  within: number,
  job: () => T,
): Promise<RunOnceResult<Awaited<T>>> {
  return perform(services, new Run(services, name, { within }), labelled(TERMS, job), job, false);
}
