import { now, setImmediate } from '../util/time.js';
import { Alarm } from './alarms.js';
import type { Engine } from './engine.js';
import type { Grant } from './grant.js';

/** How many grants are visited before the event loop gets a turn. */
const SLICE = 512;

function inSlices(grants: Grant[], visit: (grant: Grant) => void, from = 0): void {
  const end = Math.min(from + SLICE, grants.length);
  for (let at = from; at < end; at++) visit(grants[at]!);
  if (end < grants.length) setImmediate(inSlices, grants, visit, end);
}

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
    inSlices(this.engine.allGrants(), (grant) => grant.renew());
  }

  checkAll(): void {
    inSlices(this.engine.allGrants(), (grant) => grant.check());
  }
}
