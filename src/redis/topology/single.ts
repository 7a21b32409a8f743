import type { RedisOptions } from 'ioredis';
import type { Warner } from '../../events.js';
import { noop } from '../../util/noop.js';
import { now } from '../../util/time.js';
import { Pause } from '../faults.js';
import { addressOf, identityOf, type ReplicaLoss, type Topology } from './topology.js';

const REDIAL_INTERVAL = 2000;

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

  rulesOutFailover({ hadReplicas, lostFor, connection }: ReplicaLoss): Promise<boolean> {
    if (!hadReplicas) return Promise.resolve(true);
    // An open socket stays on the old primary when the address moves to a new one.
    if (now() - connection.openedAt > Math.min(lostFor, REDIAL_INTERVAL)) {
      connection.end(new Pause('the primary has lost its replicas, so its address is looked up again'));
    }
    if (connection.fault || lostFor < this.outageTimeout) return Promise.resolve(false);
    this.warner.warn({
      code: 'REPLICAS_GONE',
      message:
        `The primary has had no replica for ${this.outageTimeout} ms, so locks are now granted without one. ` +
        'If it was replaced, point this client at the new primary. Set replicaAck: 1 to refuse instead.',
    });
    return Promise.resolve(true);
  }
}
