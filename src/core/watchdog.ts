import { now, setTimeout } from '../util/time.js';
import { Alarm } from '../util/alarms.js';
import type { Engine } from './engine.js';
import type { Grant } from './grant.js';

/** How many grants are visited before the event loop gets a turn. */
const SLICE = 512;
/** Lets Redis keep up. A backlog of calls would survive into garbage collections, and make them long. */
const SLICE_PAUSE = 4;

/** Renews all of a client's grants together, three times per lease, for as long as it has any. */
export class Watchdog extends Alarm {
  constructor(private readonly engine: Engine) {
    super();
  }

  start(): void {
    this.engine.alarms.set(this, now() + this.engine.watchdogTimeout / 3);
  }

  stop(): void {
    this.engine.alarms.clear(this);
  }

  ring(): void {
    this.start();
    this.visitAll((grant) => grant.renew());
  }

  checkAll(): void {
    this.visitAll((grant) => grant.check());
  }

  private visitAll(visit: (grant: Grant) => void): void {
    const grants = this.engine.allGrants();
    const pause = Math.min(SLICE_PAUSE, (this.engine.watchdogTimeout / 10) * (SLICE / grants.length));
    const visitFrom = (from: number): void => {
      const end = Math.min(from + SLICE, grants.length);
      for (let at = from; at < end; at++) visit(grants[at]!);
      if (end < grants.length) setTimeout(visitFrom, pause, end).unref();
    };
    visitFrom(0);
  }
}
