import type { Engine } from '../core/engine.js';
import { layout } from '../core/layout.js';
import type { Bid, Channel, Traits } from '../core/primitive.js';
import type { Exchange } from '../redis/call.js';
import { scatters } from '../redis/slots.js';
import { HashPrimitive, lockScript } from './hash-primitive.js';

const ACQUIRE = lockScript.operation('acquire', { durable: true });
const RELEASE = lockScript.operation('release');
const LEAVE = lockScript.operation('leave');

const TRAITS: Traits = { kind: 'lock', queue: 'exclusive', handOver: 'free', ownership: 'exclusive' };

/** The plain lock. */
export class PlainPrimitive extends HashPrimitive {
  constructor(engine: Engine, name: string, traits: Traits = TRAITS) {
    super(engine, traits, name);
  }

  attempt(bid: Bid): Exchange {
    return this.run(ACQUIRE, [this.key], this.bidArguments(bid));
  }

  release(owner: string, kept: number, patience: number): Exchange {
    const { key } = this;
    const args = kept > 0 ? [owner] : [owner, layout.lockChannel(key)];
    return this.run(RELEASE, [key], args, patience);
  }

  leave(): void {
    const { key, engine } = this;
    this.run(LEAVE, [key], [engine.ids.ticket, layout.lockChannel(key), layout.turn(key)]);
  }

  channels(): Channel[] {
    return [this.channel(layout.lockChannel(this.key)), this.channel(layout.turn(this.key))];
  }

  protected bidArguments({ owner, lease, stance }: Bid): string[] {
    return this.flagged([owner, String(lease), layout.turn(this.key), this.engine.ids.ticket, stance]);
  }

  /** Tells the script if the turn's key is in another slot than the lock's. */
  protected flagged(args: string[]): string[] {
    if (scatters(this.key)) args.push('scattered');
    return args;
  }
}
