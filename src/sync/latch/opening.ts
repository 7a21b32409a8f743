import { quote } from '../../errors.js';
import type { Exchange } from '../../redis/call.js';
import type { Store } from '../../redis/store.js';
import type { Counted } from '../../waiting/counted.js';
import { type Attempt, type Channel, Primitive, type Traits } from '../../waiting/primitive.js';
import { channelOf, keysOf, PASS } from './operations.js';

const TRAITS: Traits = { kind: 'latch', queue: 'counting' };
const FAILED = 'failed ';

export function describeBreakage(outcome: string): string {
  if (outcome.startsWith(FAILED)) return `it failed with ${quote(outcome.slice(FAILED.length))}`;
  return outcome === 'expired'
    ? 'its deadline passed'
    : 'Redis lost its count (in a restart, a flush or an eviction)';
}

/** One caller's wait for the round that it first saw to end. It takes nothing, so it has nothing to undo. */
export class Opening extends Primitive {
  override readonly counted: Counted = { hear: (count) => void (this.heardZero ||= count === 0) };
  /** What Redis last said: the waiter's view while it waits (see witness.lua), and then the outcome. */
  private view = '';
  private outcome = '';
  private heardZero = false;

  constructor(store: Store, name: string) {
    super(store, TRAITS, name, `l${name}`, 0);
  }

  /** Why the round that has ended did not open, if it did not. */
  get breakage(): string | undefined {
    return this.outcome === 'open' ? undefined : describeBreakage(this.outcome);
  }

  attempt({ intent }: Attempt): Exchange {
    const { heardZero } = this;
    const call = this.run(PASS, keysOf(this.key), [this.view, intent]);
    call.decode = (reply: number | [number, string]) => {
      if (typeof reply === 'number') return reply;
      const [answer, detail] = reply;
      if (answer <= 0) this.view = detail;
      // Redis cannot always tell that Java or release 0.1.0 opened it, but they announce that.
      else this.outcome = detail === 'lost' && this.heardZero ? 'open' : detail;
      // If the round goes on, a message from before this request was about another.
      if (heardZero) this.heardZero = false;
      return answer;
    };
    return call;
  }

  undo(): void {}

  leave(): void {}

  channels(): Channel[] {
    return [{ name: channelOf(this.key), key: this.key }];
  }
}
