import { type ChurnMap, type Linked, List } from '../util/containers.js';
import type { Primitive } from './primitive.js';
import { Queue, type QueueServices, SHORT_HOLD } from './queue.js';
import type { Waiter } from './waiter.js';

/** One caller that asks for itself, because Redis decides the order. Those of one name are linked by arrival. */
export class IndividualQueue extends Queue implements Linked<IndividualQueue> {
  previous: IndividualQueue | undefined;
  next: IndividualQueue | undefined;

  constructor(
    services: QueueServices,
    primitive: Primitive,
    private readonly registry: ChurnMap<List<IndividualQueue>>,
  ) {
    super(services, primitive);
  }

  /** This is now the client's first waiter for the name, and the name may be free within `delay`. */
  moveUp(_delay: number): void {}

  protected onJoin(waiter: Waiter): void {
    const { id } = this.primitive;
    let queues = this.registry.get(id);
    if (!queues) this.registry.set(id, (queues = new List()));
    queues.push(this);
    this.attempt(waiter);
  }

  /** Redis knows the waiter by its owner, so that changes only after a grant that had to be undone. */
  protected override ownerFor(waiter: Waiter): string {
    if (waiter.owner) return waiter.owner;
    // A channel may be named after the old owner.
    if (waiter.lateGrants > 0) this.wakeups.stop();
    return super.ownerFor(waiter);
  }

  protected onGrant(): void {}

  protected onEmpty(): void {
    const { id } = this.primitive;
    const queues = this.registry.get(id)!;
    const wasFirst = queues.first === this;
    queues.remove(this);
    if (!queues.first) this.registry.delete(id);
    else if (wasFirst) queues.first.moveUp(this.services.grants.of(id) ? SHORT_HOLD : 0);
  }
}
