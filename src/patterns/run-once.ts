import { isDate } from 'node:util/types';
import type { Engine } from '../core/engine.js';
import { whileHolding } from '../core/hold.js';
import { layout } from '../core/layout.js';
import { checkFunction, checkLease, checkOptions, type Duration, type Terms, TRY_ONCE } from '../options.js';
import type { Bid, Channel, Traits } from '../core/primitive.js';
import { HashPrimitive } from '../locks/hash-primitive.js';
import hash from '../locks/hash.lua';
import type { Exchange } from '../redis/call.js';
import { Script } from '../redis/scripts/script.js';
import type { LeaseContext } from '../sync/semaphore.js';
import runOnceLua from './run-once.lua';

const script = new Script(hash, runOnceLua);
const START = script.operation('start', { durable: true });
const FINISH = script.operation('finish');

const TRAITS: Traits = { kind: 'once', queue: 'alone' };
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

class Run extends HashPrimitive {
  /** Whether the run still counts once it has ended. One that never began does not. */
  counts = false;

  constructor(
    engine: Engine,
    name: string,
    private readonly within: number,
    private readonly tick: string,
  ) {
    super(engine, TRAITS, name);
  }

  attempt({ owner, lease }: Bid): Exchange {
    return this.run(START, this.keys(), [owner, String(lease), String(this.within), this.tick]);
  }

  release(owner: string, _kept: number, patience: number): Exchange {
    const channel = layout.lockChannel(this.key);
    return this.counts
      ? this.run(FINISH, [this.key], [owner, channel], patience)
      : this.run(FINISH, this.keys(), [owner, channel, 'undo'], patience);
  }

  leave(): void {}

  channels(): Channel[] {
    return [];
  }

  private keys(): string[] {
    return [this.key, layout.lastRun(this.key)];
  }
}

async function perform<T>(
  run: Run,
  job: (context: LeaseContext) => T,
  failureCounts: boolean,
): Promise<RunOnceResult<Awaited<T>>> {
  const hold = await run.engine.request(run, TERMS);
  if (typeof hold === 'boolean') return { ran: false };
  run.counts = failureCounts;
  const value = await whileHolding(hold, async () => {
    const result = await hold.run(() => job(hold));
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

/** @internal */
export function runOnce<T>(
  engine: Engine,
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
      ? new Run(engine, name, checkLease(within, 'within'), '')
      : new Run(engine, name, 0, checkTick(tick));
  return perform(run, job, true);
}

/**
 * Like `runOnce`, but a run that fails may be repeated at once.
 * @internal
 */
export function runUnlessDuplicate<T>(
  engine: Engine,
  name: string,
  within: number,
  job: () => T,
): Promise<RunOnceResult<Awaited<T>>> {
  return perform(new Run(engine, name, within, ''), job, false);
}
