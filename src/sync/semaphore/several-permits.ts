import { RedisUnavailableError } from '../../errors.js';
import type { GrantHold } from '../../leases/grant.js';
import type { Terms } from '../../options.js';
import { currentFlow } from '../../ownership/index.js';
import type { Exchange } from '../../redis/call.js';
import { type Context } from '../../util/context.js';
import { noop } from '../../util/noop.js';
import { now } from '../../util/time.js';
import type { Attempt, Traits } from '../../waiting/primitive.js';
import { LEASE_EACH } from './operations.js';
import type { PermitCounter } from './permit-counter.js';
import { ExpirablePermit, newPermitOwner } from './permit.js';
import { GrantlessPermits } from './permits.js';

const TRAITS: Traits = { kind: 'permit', queue: 'counting' };

/** Expirable permits that Redis grants all at once. Each then becomes a grant of its own. */
export class SeveralPermits extends GrantlessPermits {
  /** Of the latest attempt. */
  private owners: string[] = [];
  private lease = 0;
  private request: Exchange | undefined;

  constructor(counter: PermitCounter, permits: number) {
    super(counter, permits, TRAITS);
  }

  attempt(attempt: Attempt): Exchange {
    const { counter, counted } = this;
    counter.declare(true);
    this.owners = Array.from({ length: this.permits }, newPermitOwner);
    this.lease = attempt.lease;
    const args = [this.owners.join(''), String(attempt.lease), ...counted.argumentsOf(attempt)];
    return (this.request = counted.decode(this.run(LEASE_EACH, counter.keys(), args)));
  }

  undo(): void {
    const permit = new ExpirablePermit(this.counter);
    for (const owner of this.owners) permit.undo(owner);
  }

  /** Gives null if there are too few for all of `waitTime`. */
  take(terms: Terms): Promise<GrantHold[] | null> {
    const startedAt = now();
    const context = this.counter.services.grants.reporter.callerContext();
    return new Promise((resolve, reject) => {
      const onOutcome = (granted: unknown): void => {
        const holds = granted ? this.open(terms, startedAt, context) : null;
        if (holds !== undefined) return resolve(holds);
        const cause = new Error(`its answer took longer than the lease of ${this.lease} ms`);
        reject(new RedisUnavailableError(this.name, cause));
      };
      this.counter.services.coordinator.acquire(this, terms, currentFlow(), onOutcome, reject);
    });
  }

  /** Gives nothing if the answer came after the end of the lease. */
  private open(terms: Terms, startedAt: number, context: Context): GrantHold[] | undefined {
    const { counter, lease } = this;
    const { grants } = counter.services;
    const holds = this.owners.flatMap(
      (owner) =>
        grants.open(new ExpirablePermit(counter), { owner, lease, terms }, 1, this.request!.sentAt) ?? [],
    );
    if (holds.length < this.permits) {
      for (const hold of holds) hold.release().catch(noop);
      return void this.undo();
    }
    for (const hold of holds) hold.announce(context);
    // Each permit reports its own end, and the engine reports one acquisition.
    for (let at = 1; at < holds.length; at++) grants.reporter.waited('acquired', this, startedAt, context);
    return holds;
  }
}
