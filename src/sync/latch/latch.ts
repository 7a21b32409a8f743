import { checkCount, checkTerms, WAIT_FOR_EVER, WAIT_OPTIONS, type WaitOptions } from '../../options.js';
import { type Exchange, replyOf } from '../../redis/call.js';
import { tagged } from '../../redis/keys.js';
import { PUBLISH, RECEIPTS } from '../../redis/scripts/parts.js';
import { luaPart, type Operation, Script } from '../../redis/scripts/script.js';
import type { Store } from '../../redis/store.js';
import type { Coordinator } from '../../waiting/coordinator.js';
import { type Channel, Primitive, type Traits } from '../../waiting/primitive.js';
import { COUNTER } from '../counter.js';
import latch from './latch.lua';

const script = new Script();
const PART = luaPart(latch, RECEIPTS, PUBLISH, COUNTER);
const COUNT = script.operation('count', PART);
const PASS = script.operation('pass', PART, { grants: true });
const TRY_SET = script.operation('trySet', PART, { durable: true });
const COUNT_DOWN = script.operation('countDown', PART, { durable: true, givesBack: true });
const DELETE = script.operation('delete', PART, { durable: true });

const TRAITS: Traits = { kind: 'latch', queue: 'counting' };

const roundKey = (key: string): string => `latchwork_round:${tagged(key)}`;
const latchChannel = (key: string): string => `redisson_countdownlatch__channel__{${key}}`;

/** One caller's wait for the round that it first saw to end. It takes nothing, so it has nothing to undo. */
class Opening extends Primitive {
  private round = '';

  constructor(store: Store, name: string) {
    super(store, TRAITS, name, `l${name}`, 0);
  }

  attempt(): Exchange {
    const call = this.run(PASS, [this.key, roundKey(this.key)], [this.round]);
    call.decode = (reply) => {
      if (reply > 0) return reply;
      this.round ||= String(-reply);
      return 0;
    };
    return call;
  }

  undo(): void {}

  leave(): void {}

  channels(): Channel[] {
    return [{ name: latchChannel(this.key), key: this.key }];
  }
}

/** Lets any number of callers, in any process, wait until a count reaches zero. */
export class CountDownLatch {
  /** The name, without `keyPrefix`. */
  readonly name: string;
  readonly #store: Store;
  readonly #coordinator: Coordinator;
  readonly #key: string;

  /** @internal */
  constructor(store: Store, coordinator: Coordinator, name: string) {
    this.name = name;
    this.#store = store;
    this.#coordinator = coordinator;
    this.#key = store.keyPrefix + name;
  }

  /** Arms it unless it is still counting, and tells whether it did. */
  async trySetCount(count: number): Promise<boolean> {
    return await this.#change(TRY_SET, String(checkCount(count, 'count')));
  }

  /** Lowers the count by one, and at zero wakes every waiter. An open latch stays open. */
  async countDown(): Promise<void> {
    await this.#change(COUNT_DOWN);
  }

  /** The count, which is 0 when it is open. */
  getCount(): Promise<number> {
    return replyOf(this.#store.transport.run(COUNT, this.name, [this.#key], []));
  }

  /** Gives true once it is open, even if it is armed again at once, or false after `waitTime`. */
  async await(options?: WaitOptions): Promise<boolean> {
    const terms = checkTerms(options, WAIT_FOR_EVER, WAIT_OPTIONS);
    return (await this.#coordinator.request(new Opening(this.#store, this.name), terms)) !== false;
  }

  /** Opens it whatever the count, and tells whether it existed. */
  delete(): Promise<boolean> {
    return this.#change(DELETE);
  }

  async #change(operation: Operation, ...args: string[]): Promise<boolean> {
    const key = this.#key;
    const keys = [key, roundKey(key)];
    return (
      (await this.#store.receipts.change(operation, this.name, keys, [latchChannel(key), ...args])) === 1
    );
  }
}
