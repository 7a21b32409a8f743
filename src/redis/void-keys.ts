import { now } from '../util/time.js';
import type { Call } from './call.js';
import type { Connection } from './connection/connection.js';
import { ignoreLasting, withoutCommand } from './faults.js';
import { routingKeyOf } from './routing/routing-key.js';

/** Longer than a packet outlives its closed socket. */
const VOID_TTL = 120_000;
const SET_VOID_KEYS = `for at = 2, #KEYS do redis.call('set', KEYS[at], '1', 'px', '${VOID_TTL}') end return 1`;

/** The batches for one key that got no answer from Redis, and may yet run. */
interface Unanswered {
  readonly voidKeys: Set<string>;
  readonly since: number;
  fault: Error;
  setting: boolean;
}

/**
 * Redis ignores a batch whose void key is set. Without that, a grant that was stuck in the network could land after it
 * had been given back. What refuses a void key for good (a slot that has moved, full memory) refuses its batch too.
 */
export class VoidKeys {
  /** By routing key, oldest first. */
  private readonly unanswered = new Map<string, Unanswered>();

  constructor(private readonly keyPrefix: string) {}

  add(calls: readonly Call[], voidKey: string, fault: Error): void {
    const time = now();
    for (const [key, { since }] of this.unanswered) {
      if (time - since < VOID_TTL) break;
      this.unanswered.delete(key);
    }
    for (const call of calls) {
      const key = routingKeyOf(call, this.keyPrefix);
      const voidKeys = new Set(this.unanswered.get(key)?.voidKeys).add(voidKey);
      this.unanswered.delete(key);
      this.unanswered.set(key, { voidKeys, since: time, fault, setting: false });
    }
  }

  /** For a new connection to the very server that the batches were sent to. */
  async setAll(connection: Connection): Promise<void> {
    const all = new Set([...this.unanswered.values()].flatMap(({ voidKeys }) => [...voidKeys]));
    const setting = [...all].map((key) => connection.send('set', [key, '1', 'px', String(VOID_TTL)]));
    await Promise.all(setting.map((reply) => reply.catch(ignoreLasting)));
    this.unanswered.clear();
  }

  /**
   * Gives the reason why `call` must wait, and sets the void keys that it waits for. They travel under its key, which
   * takes them to the right server behind a proxy. One key at a time, so that a dead server holds back only its own.
   */
  holdBack(call: Call, connection: Connection): Error | undefined {
    if (this.unanswered.size === 0) return undefined;
    const key = routingKeyOf(call, this.keyPrefix);
    const batches = this.unanswered.get(key);
    if (!batches || batches.setting) return batches?.fault;
    batches.setting = true;
    connection
      .send('eval', [SET_VOID_KEYS, String(1 + batches.voidKeys.size), key, ...batches.voidKeys])
      .catch(ignoreLasting)
      .then(
        () => this.unanswered.get(key) === batches && this.unanswered.delete(key),
        (fault: Error) => Object.assign(batches, { fault: withoutCommand(fault), setting: false }),
      );
    return batches.fault;
  }
}
