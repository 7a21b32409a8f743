import { isDate } from 'node:util/types';
import { type LeaseContext, LeaseHandle } from '../../leases/hold.js';
import { whileHolding } from '../../leases/scope.js';
import { HashLock } from '../../locks/hash/hash-lock.js';
import { lockChannel } from '../../locks/hash/keys.js';
import { HASH } from '../../locks/hash/parts.js';
import { checkFunction, checkLease, checkOptions, type Duration, type Terms, TRY_ONCE } from '../../options.js';
import type { Exchange } from '../../redis/call.js';
import { tagged } from '../../redis/keys.js';
import { PUBLISH } from '../../redis/scripts/parts.js';
import { luaPart, Script } from '../../redis/scripts/script.js';
import type { Attempt, Channel, Traits } from '../../waiting/primitive.js';
import type { Services } from '../../waiting/services.js';
import runOnceLua from './run.lua';

const script = new Script();
const PART = luaPart(runOnceLua, PUBLISH, HASH);
const START = script.operation('start', PART, { grants: true });
const FINISH = script.operation('finish', PART, { givesBack: true });

const TRAITS: Traits = { kind: 'once', queue: 'individual', ownership: 'non-reentrant' };
const TERMS: Terms = { ...TRY_ONCE, reentrant: false, scoped: true };
/** One tick far in the future, such as microseconds given by mistake, would stop the job for good. */
const FURTHEST_TICK = 24 * 3600 * 1000;

/** What counts as the same run. */
export type RunOnceOptions =
  | {
      /** Skip if a run started less than this long ago, by Redis's clock. */
      within: Duration;
      /** Only one of the two may be given. */
      tick?: undefined;
    }
  | {
      /**
       * The scheduled time, as a `Date` or epoch milliseconds. Skip if this tick or a later one has started,
       * or if it is more than seven days old.
       */
      tick: Date | number;
      /** Only one of the two may be given. */
      within?: undefined;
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

class Run extends HashLock {
  /** Whether the run still counts once it has ended. One that never began does not. */
  counts = false;

  constructor(
    services: RunServices,
    name: string,
    private readonly within: number,
    private readonly tick: string,
  ) {
    super(services, TRAITS, name);
  }

  attempt({ owner, lease }: Attempt): Exchange {
    return this.run(START, this.keys(), [owner, String(lease), String(this.within), this.tick]);
  }

  release(owner: string, _kept: number, timeout: number): Exchange {
    const channel = lockChannel(this.key);
    return this.counts
      ? this.run(FINISH, [this.key], [owner, channel], timeout)
      : this.run(FINISH, this.keys(), [owner, channel, 'undo'], timeout);
  }

  leave(): void {}

  channels(): Channel[] {
    return [];
  }

  private keys(): string[] {
    return [this.key, `latchwork_run:${tagged(this.key)}`];
  }
}

async function perform<T>(
  { coordinator }: RunServices,
  run: Run,
  job: (context: LeaseContext) => T,
  failureCounts: boolean,
): Promise<RunOnceResult<Awaited<T>>> {
  const hold = await coordinator.request(run, TERMS);
  if (typeof hold === 'boolean') return { ran: false };
  run.counts = failureCounts;
  const value = await whileHolding(hold, async () => {
    const result = await hold.handle.run(() => job(new LeaseHandle(hold)));
    run.counts = true;
    return result;
  });
  return { ran: true, value };
}

function checkTick(tick: unknown): string {
  const time = isDate(tick) ? tick.getTime() : tick;
  if (typeof time !== 'number') throw new TypeError('tick must be a Date or epoch milliseconds');
  if (!(time >= 0 && time <= Date.now() + FURTHEST_TICK)) {
    throw new RangeError(`tick must be the scheduled time, at most a day ahead, not ${time}`);
  }
  return String(Math.ceil(time));
}

export function runOnce<T>(
  services: RunServices,
  name: string,
  options: RunOnceOptions,
  job: (context: LeaseContext) => T,
): Promise<RunOnceResult<Awaited<T>>> {
  checkOptions(options, ['within', 'tick']);
  checkFunction(job, 'The job');
  const { within, tick } = options;
  if ((within === undefined) === (tick === undefined)) throw new TypeError('Give either within or tick');
  const run =
    tick === undefined
      ? new Run(services, name, checkLease(within, 'within'), '')
      : new Run(services, name, 0, checkTick(tick));
  return perform(services, run, job, true);
}

/** Like `runOnce`, but a run that fails may be repeated at once. */
export function runUnlessDuplicate<T>(
  services: RunServices,
  name: string,
  within: number,
  job: () => T,
): Promise<RunOnceResult<Awaited<T>>> {
  return perform(services, new Run(services, name, within, ''), job, false);
}
