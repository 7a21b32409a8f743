import { ClientClosedError } from '../errors.js';
import type { Grant, GrantHold, GrantListener } from '../leases/grant.js';
import { Grants } from '../leases/grants.js';
import type { OnReleased } from '../leases/hold.js';
import type { Reporter } from '../leases/reporter.js';
import type { Terms } from '../options.js';
import { Claim, currentFlow, type Flow, holdsAnything } from '../ownership/index.js';
import type { Alarm } from '../util/alarms.js';
import { ChurnMap, List } from '../util/containers.js';
import { CountingQueue } from './counting-queue.js';
import { ExclusiveQueue } from './exclusive-queue.js';
import { IndividualQueue } from './individual-queue.js';
import { UNRESERVED } from './line/reservations.js';
import { OrderedQueue } from './ordered-queue.js';
import { PacedQueue } from './paced-queue.js';
import { type LeasedPrimitive, Primitive } from './primitive.js';
import type { Queue, QueueServices } from './queue.js';
import { ReentryQueue, type Requeue } from './reentry-queue.js';
import { ReservedQueue } from './reserved-queue.js';
import type { HandOverQueue } from './hand-over-queue.js';
import { ResultQueue } from './result-queue.js';
import { type Outcome, type Target, Waiter } from './waiter.js';
import type { WakeupServices } from './wakeups.js';

const SHARED_QUEUES = {
  exclusive: ExclusiveQueue,
  counting: CountingQueue,
  paced: PacedQueue,
  result: ResultQueue,
};

/** Several primitives that are taken as one. It brings its own queue, which waits in theirs. */
export interface Composite extends Target {
  join(waiter: Waiter<Composite>): void;
}

/** Looks at a client's holds and waits from time to time. */
export interface WaitObserver extends Alarm {
  /** Sets its alarm, since there may soon be something to see. */
  start(): void;
  onHolderWaiting(waiter: Waiter): void;
}

export interface CoordinatorServices extends WakeupServices {
  readonly reporter: Reporter;
  readonly watchdogTimeout: number;
  readonly outageTimeout: number;
}

/** Puts each of a client's callers in the right queue, and each release in the hands of the right waiter. */
export class Coordinator implements GrantListener {
  readonly grants: Grants;
  observer: WaitObserver | undefined;
  private readonly services: CoordinatorServices & QueueServices;
  private readonly shared = new ChurnMap<HandOverQueue>();
  private readonly individual = new ChurnMap<List<IndividualQueue>>();
  private readonly reentries = new Map<Grant, ReentryQueue>();
  private readonly composites = new List<Waiter<Composite>>();
  private readonly requeue: Requeue = {
    afresh: (waiter) => this.enqueue(waiter),
    asHolder: (waiter) => this.enqueueOwn(waiter),
  };
  /** Who may still wait. While the client closes, holders may need more locks to finish their work. */
  private admits: 'anyone' | 'holders' | 'nobody' = 'anyone';

  constructor(services: CoordinatorServices) {
    const { alarms, reporter, watchdogTimeout, outageTimeout } = services;
    this.grants = new Grants(alarms, reporter, watchdogTimeout, outageTimeout, this);
    this.services = { ...services, grants: this.grants };
  }

  /** Calls back exactly once, perhaps before it returns. Gives the waiter, if there was one. */
  acquire(
    target: Primitive | Composite,
    terms: Terms,
    flow: Flow,
    onOutcome: (outcome: Outcome) => void,
    onError: (error: unknown) => void,
  ): Waiter | undefined {
    if (terms.signal?.aborted) return void onError(terms.signal.reason);
    if (!(target instanceof Primitive))
      return void this.acquireComposite(target, terms, flow, onOutcome, onError);
    const waiter = new Waiter(this.services, target, terms, flow, onOutcome, onError);
    this.enqueue(waiter);
    if (waiter.queue && !waiter.overdue && !this.grants.isEmpty) this.noteSelfWait(waiter);
    if (waiter.queue && !waiter.overdue && waiter.isHolder) this.observer?.onHolderWaiting(waiter);
    if (this.observer && this.observer.position < 0) this.observer.start();
    return waiter;
  }

  /** `acquire` for what the caller's flow will not own. */
  request(primitive: Primitive, terms: Terms): Promise<Outcome> {
    return new Promise((resolve, reject) => this.acquire(primitive, terms, currentFlow(), resolve, reject));
  }

  release(hold: GrantHold, done: OnReleased): void {
    const { grant } = hold;
    const { id, traits, permits } = grant.primitive as LeasedPrimitive;
    grant.removeHold(hold);
    if (grant.holds.length > 0) {
      grant.storeCount(done);
      return this.reentries.get(grant)?.onHoldEnded();
    }
    this.endReentries(grant);
    const queue = this.shared.get(id);
    if (queue?.passOn(hold)) return done();
    if (!traits.handOver) queue?.closeHandOverWindow();
    if (queue) queue.handOver(permits, grant.handOverUntil, (kept) => grant.release(kept, done));
    else grant.release(0, done);
    // Its attempt leaves in the same batch as the release, a round trip before any message could come.
    this.individual.get(id)?.first!.moveUp(0);
  }

  /** Gives back permits that have no grant. `send` is told how many of them a local waiter takes next. */
  releasePermits<T>(id: string, permits: number, send: (kept: number) => T): T {
    const queue = this.shared.get(id);
    return queue ? queue.handOver(permits, 0, send) : send(0);
  }

  onReleased({ primitive }: Grant, resent: boolean): void {
    this.shared.get(primitive.id)?.onReleased(resent);
  }

  onLost(grant: Grant, report: () => void): void {
    const { id } = grant.primitive;
    this.shared.get(id)?.wake();
    this.individual.get(id)?.first!.moveUp(0);
    report();
    this.endReentries(grant);
  }

  /** Whether a local caller holds `id`, or waits for it in a shared queue. */
  isInUse(id: string): boolean {
    return (this.shared.get(id) ?? this.grants.of(id)) !== undefined;
  }

  /** Every waiter in a queue, except those that wait to re-enter. */
  allWaiters(): Waiter[] {
    const all: Waiter[] = [];
    for (const queue of this.allQueues()) queue.addWaitersTo(all);
    return all;
  }

  /** Makes the next release of `id` go to Redis. */
  closeHandOverWindow(id: string): void {
    this.shared.get(id)?.closeHandOverWindow();
    for (const grant of this.grants.of(id) ?? []) grant.handOverUntil = 0;
  }

  /** Rejects every waiter that `admits` does not cover, now and from now on. */
  admitOnly(admits: 'holders' | 'nobody'): void {
    this.admits = admits;
    const reasonFor = ({ target, isHolder }: Waiter<Composite> | Waiter): Error | undefined =>
      this.mayWait(isHolder) ? undefined : new ClientClosedError(target.name);
    for (const waiter of this.composites.toArray()) {
      const reason = waiter.queue && reasonFor(waiter);
      if (reason) waiter.abort(reason);
    }
    for (const queue of this.allQueues()) queue.evict(reasonFor);
  }

  private allQueues(): Queue[] {
    const individual = [...this.individual.values()].flatMap((queues) => queues.toArray());
    return [...this.shared.values(), ...individual];
  }

  private acquireComposite(
    target: Composite,
    terms: Terms,
    flow: Flow,
    onOutcome: (outcome: Outcome) => void,
    onError: (error: unknown) => void,
  ): void {
    if (!this.mayWait(holdsAnything(flow))) return onError(new ClientClosedError(target.name));
    const leaving =
      <T>(callback: (result: T) => void) =>
      (result: T): void => {
        this.composites.remove(waiter);
        callback(result);
      };
    const waiter: Waiter<Composite> = new Waiter(
      this.services,
      target,
      terms,
      flow,
      leaving(onOutcome),
      leaving(onError),
    );
    this.composites.push(waiter);
    target.join(waiter);
  }

  /** A wait behind a hold of this client may be a re-entry that was not recognized. */
  private noteSelfWait({ target, flow }: Waiter): void {
    const claim = Claim.of(flow);
    for (const id of claim ? (target as LeasedPrimitive).blockedBy : []) {
      const blocker = this.grants.of(id)?.[0]?.holds[0];
      if (blocker) return claim!.waitsBehind(blocker, target.name, this.grants.reporter);
    }
  }

  /** A writer may take the read lock too. That follows the rule for re-entry, so it goes through the writer's gate. */
  private enqueue(waiter: Waiter): void {
    const target = waiter.target as LeasedPrimitive;
    for (const id of target.traits.ownership === 'shared' ? target.blockedBy : []) {
      const exclusive = this.grants.findHold(waiter.flow, id);
      if (exclusive?.state === 'held') return this.reentryQueueOf(exclusive.grant).join(waiter, exclusive);
    }
    this.enqueueOwn(waiter);
  }

  /** Lets a holder re-enter, and has anyone else wait. */
  private enqueueOwn(waiter: Waiter): void {
    const { target, terms, flow } = waiter;
    const found = terms.reentrant ? this.grants.findHold(flow, target.id) : undefined;
    const outer = found?.grant.primitive.traits.ownership === 'non-reentrant' ? undefined : found;
    try {
      if (outer?.error) throw outer.error;
      (target as LeasedPrimitive).checkEntry?.(flow, outer?.grant);
    } catch (error) {
      return waiter.abort(error);
    }
    if (outer) this.reentryQueueOf(outer.grant).join(waiter, outer);
    else if (!this.mayWait(waiter.isHolder)) waiter.abort(new ClientClosedError(target.name));
    else this.queueFor(waiter).join(waiter);
  }

  /** False for most callers once the client is closing. */
  mayWait(isHolder: boolean): boolean {
    return this.admits === 'anyone' || (this.admits === 'holders' && isHolder);
  }

  private queueFor({ target: primitive, terms: { rank = UNRESERVED } }: Waiter): Queue {
    const { services, shared, individual } = this;
    const way = primitive.traits.queue;
    if (rank !== UNRESERVED) return new ReservedQueue(services, primitive, individual);
    if (way === 'individual') return new IndividualQueue(services, primitive, individual);
    if (way === 'ordered') return new OrderedQueue(services, primitive, individual);
    let queue = shared.get(primitive.id);
    if (!queue) {
      queue = new SHARED_QUEUES[way](services, primitive, shared);
      shared.set(primitive.id, queue);
    }
    return queue;
  }

  private reentryQueueOf(grant: Grant): ReentryQueue {
    let queue = this.reentries.get(grant);
    if (!queue) this.reentries.set(grant, (queue = new ReentryQueue(grant, this.requeue)));
    return queue;
  }

  /** Branches that waited to re-enter now wait like anyone else. */
  private endReentries(grant: Grant): void {
    const queue = this.reentries.size > 0 ? this.reentries.get(grant) : undefined;
    if (!queue) return;
    this.reentries.delete(grant);
    queue.onHoldEnded();
  }
}
