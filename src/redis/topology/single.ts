import type { RedisOptions } from 'ioredis';
import type { Warner } from '../../events.js';
import { noop } from '../../util/noop.js';
import { now } from '../../util/time.js';
import { Pause } from '../faults.js';
import { addressOf, identityOf, type ReplicaLoss, type Topology } from './topology.js';

const REDIAL_INTERVAL = 2000;
const LOST = 'the primary has lost a replica, which may be taking its place';

/** A plain address. Nothing tells the client when another server takes over behind it. */
export class SingleAddress implements Topology {
  readonly identity: string;
  readonly clustered = false;
  readonly confirmationTtl = Infinity;
  onChange: () => void = noop;
  private readonly address: string;

  constructor(
    private readonly options: RedisOptions,
    private readonly outageTimeout: number,
    private readonly warner: Warner,
  ) {
    this.address = addressOf(options);
    this.identity = identityOf([options]);
  }

  primaryOf(): string {
    return this.address;
  }

  primaries(): Map<string, number> {
    return new Map([[this.address, 0]]);
  }

  optionsFor(): RedisOptions {
    return this.options;
  }

  refresh(): Promise<void> {
    return Promise.resolve();
  }

  replicaCountOf(): number {
    return 0;
  }

  confirmPrimary(loss: ReplicaLoss): Promise<Pause | undefined> {
    return Promise.resolve(this.objectionTo(loss));
  }

  /** There is nobody to ask, so it looks the address up again, and waits only if no replica at all is left. */
  private objectionTo({ acknowledging, mostSeen, lostFor, connection }: ReplicaLoss): Pause | undefined {
    if (mostSeen === 0) return undefined;
    const pause = new Pause(LOST, this.outageTimeout + REDIAL_INTERVAL);
    // An open socket stays on the old primary when the address moves to a new one.
    if (now() - connection.openedAt > Math.min(lostFor, REDIAL_INTERVAL)) connection.end(pause);
    if (connection.fault) return pause;
    if (acknowledging > 0) return undefined;
    if (lostFor < this.outageTimeout) return pause;
    this.warner.warn({
      code: 'REPLICAS_GONE',
      message:
        `The primary has had no working replica for ${this.outageTimeout} ms, so locks are now granted without one. ` +
        'If it was replaced, point this client at the new primary. Set replicaAck: 1 to refuse instead.',
    });
    return undefined;
  }
}
