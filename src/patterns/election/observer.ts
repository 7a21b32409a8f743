import { lockChannel, tokenCounter } from '../../locks/hash/keys.js';
import type { Call, Exchange } from '../../redis/call.js';
import type { Store } from '../../redis/store.js';
import { parseOwner } from '../../util/ids.js';
import { type Channel, Primitive, type Traits } from '../../waiting/primitive.js';
import { labelKey, LEADER } from './operations.js';

const TRAITS: Traits = { kind: 'leader', queue: 'individual' };

/** Who leads an election. */
export interface Leader {
  /** Null for a Java client. */
  host: string | null;
  /** Null for a Java client. */
  pid: number | null;
  /** The `label` option of its election, or null. */
  label: string | null;
  /** The fencing token of its term. */
  token: number;
}

type LeaderReply = [ttl?: number, owner?: string, token?: number, label?: string];

/** Waits until the leader is another than the one that it last saw. It takes nothing, so it has nothing to undo. */
export class Observer extends Primitive {
  leader: Leader | null = null;
  /** The owner and token of the term that it last saw. */
  private seen: string | undefined;

  constructor(store: Store, name: string) {
    super(store, TRAITS, name, `o${name}`, 0);
  }

  attempt(): Exchange {
    const call: Call<number> = this.run(LEADER, [this.key, tokenCounter(this.key)], [labelKey(this.key)]);
    call.decode = (reply) => this.compare(reply as unknown as LeaderReply);
    return call;
  }

  undo(): void {}

  leave(): void {}

  channels(): Channel[] {
    return [lockChannel(this.key), labelKey(this.key)].map((name) => ({ name, key: this.key }));
  }

  private compare([ttl, owner, token = 0, label]: LeaderReply): number {
    const term = `${owner} ${token}`;
    // Nobody announces the end of a lease, so it looks again then.
    if (term === this.seen) return ttl === undefined ? 0 : -(ttl + 1);
    this.seen = term;
    this.leader = owner === undefined ? null : { ...parseOwner(owner), label: label ?? null, token };
    return 1;
  }
}
