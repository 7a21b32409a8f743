import type { RedisOptions } from 'ioredis';
import type { Warner } from '../events.js';
import { noop } from '../util/noop.js';
import { addressOf, identityOf, type LonePrimary, type Topology } from './topology.js';

/** A plain address. Whatever fails over behind it does so unannounced. */
export class SingleAddress implements Topology {
  readonly identity: string;
  readonly clustered = false;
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

  vouchesFor({ hadReplicas, aloneFor }: LonePrimary): Promise<boolean> {
    if (!hadReplicas) return Promise.resolve(true);
    if (aloneFor < this.outageTimeout) return Promise.resolve(false);
    this.warner.warn({
      code: 'REPLICAS_GONE',
      message:
        `The primary has had no replica for ${this.outageTimeout} ms, so locks are now granted without one. ` +
        'If it was replaced, point this client at the new primary. Set replicaAck: 1 to refuse instead.',
    });
    return Promise.resolve(true);
  }
}
