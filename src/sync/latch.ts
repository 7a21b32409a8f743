import type { Engine } from '../core/engine.js';
import { layout } from '../core/layout.js';
import { checkCount, checkTerms, WAIT_FOR_EVER, WAIT_OPTIONS, type WaitOptions } from '../options.js';
import { type Channel, Primitive, type Traits } from '../core/primitive.js';
import { type Exchange, replyOf } from '../redis/call.js';
import receipts from '../redis/scripts/receipts.lua';
import { type Operation, Script } from '../redis/scripts/script.js';
import counter from './counter.lua';
import latch from './latch.lua';

const script = new Script(receipts, counter, latch);
const COUNT = script.operation('count');
const PASS = script.operation('pass', { durable: true });
const TRY_SET = script.operation('trySet', { durable: true });
const COUNT_DOWN = script.operation('countDown', { durable: true, patient: true });
const DELETE = script.operation('delete', { durable: true });

const TRAITS: Traits = { kind: 'latch', queue: 'counted' };

/** One caller's wait for the round that it first saw to end. It takes nothing, so it has nothing to undo. */
class Opening extends Primitive {
  private round = '';

  constructor(engine: Engine, name: string) {
    super(engine, TRAITS, name, `l${name}`);
  }

  override get weight(): number {
    return 0;
  }

  attempt(): Exchange {
    const call = this.run(PASS, [this.key, layout.latchRound(this.key)], [this.round]);
    call.decode = (reply) => {
      if (reply > 0) return reply;
      this.round ||= String(-reply);
      return 0;
    };
    return call;
  }

  giveBack(): void {}

  leave(): void {}

  channels(): Channel[] {
    return [this.channel(layout.latchChannel(this.key))];
  }
}

/** Lets any number of callers, in any process, wait until a count reaches zero. */
export class CountDownLatch {
  /** The name, without `keyPrefix`. */
  readonly name: string;
  private readonly engine: Engine;
  private readonly key: string;

  /** @internal */
  constructor(engine: Engine, name: string) {
    this.name = name;
    this.engine = engine;
    this.key = engine.keyPrefix + name;
  }

  /** Arms it unless it is still counting, and tells whether it did. */
  async trySetCount(count: number): Promise<boolean> {
    return await this.change(TRY_SET, String(checkCount(count, 'count')));
  }

  /** Lowers the count by one, and at zero wakes every waiter. An open latch stays open. */
  async countDown(): Promise<void> {
    await this.change(COUNT_DOWN);
  }

  /** The count, which is 0 when it is open. */
  getCount(): Promise<number> {
    return replyOf(this.engine.transport.run(COUNT, this.name, [this.key], []));
  }

  /** Gives true once it is open, even if it is armed again at once, or false after `waitTime`. */
  async await(options?: WaitOptions): Promise<boolean> {
    const terms = checkTerms(options, WAIT_FOR_EVER, WAIT_OPTIONS);
    return (await this.engine.request(new Opening(this.engine, this.name), terms)) !== false;
  }

  /** Opens it whatever the count, and tells whether it existed. */
  delete(): Promise<boolean> {
    return this.change(DELETE);
  }

  private async change(operation: Operation, ...args: string[]): Promise<boolean> {
    const { key, engine } = this;
    const keys = [key, layout.latchRound(key)];
    return (
      (await engine.receipts.change(operation, this.name, keys, [layout.latchChannel(key), ...args])) === 1
    );
  }
}
