import type { Engine } from '../core/engine.js';
import type { Flow } from '../ownership/flow.js';
import type { Hold } from '../core/hold.js';
import type { Terms } from '../options.js';
import type { LeasedPrimitive } from '../core/primitive.js';
import type { Outcome } from '../core/waiter.js';
import { forceUnlock, inspectLock } from './admin.js';
import { BaseLock } from './base-lock.js';
import type { HashPrimitive } from './hash-primitive.js';
import type { Inspection } from './rlock.js';

/** A lock object over one primitive. */
export abstract class PrimitiveLock<P extends LeasedPrimitive, H extends Hold = Hold> extends BaseLock<H> {
  constructor(
    readonly primitive: P,
    private readonly reentrant: boolean,
  ) {
    super();
  }

  get name(): string {
    return this.primitive.name;
  }

  get engine(): Engine {
    return this.primitive.engine;
  }

  get id(): string {
    return this.primitive.id;
  }

  take(
    terms: Terms,
    flow: Flow,
    onOutcome: (outcome: Outcome) => void,
    onError: (error: unknown) => void,
  ): void {
    const own = this.reentrant ? terms : { ...terms, reentrant: false };
    this.engine.acquire(this.primitive, own, flow, onOutcome, onError);
  }
}

/** A lock that is one key on one server. */
export class SingleLock<H extends Hold = Hold> extends PrimitiveLock<HashPrimitive, H> {
  inspect(): Promise<Inspection | null> {
    return inspectLock(this.engine, this.name, this.primitive.side);
  }

  forceUnlock(): Promise<boolean> {
    return forceUnlock(this.engine, this.name, this.primitive.side);
  }
}
