import { canTrack } from '../../ownership/index.js';
import type { Services } from '../../waiting/services.js';
import { Lock } from '../lock.js';
import type { RLock } from '../rlock.js';
import { ReadPrimitive, WritePrimitive } from './sides.js';

/**
 * Many readers or one writer. A waiting writer holds back new readers, and waiting readers go before the next
 * writer. A writer may take the read lock too; a reader that asks for the write lock gets `LockUpgradeError`.
 */
export interface ReadWriteLock {
  /** The name, without `keyPrefix`. */
  readonly name: string;
  /** The shared side. Each reader has its own lease. */
  readLock(): RLock;
  /** The exclusive side. */
  writeLock(): RLock;
}

export class ReadWritePair implements ReadWriteLock {
  readonly #services: Services;
  readonly #reentrant: boolean;
  #reader: RLock | undefined;
  #writer: RLock | undefined;

  constructor(
    services: Services,
    readonly name: string,
    reentrant: boolean,
  ) {
    this.#services = services;
    this.#reentrant = reentrant;
  }

  readLock(): RLock {
    // Readers re-enter whatever the option says, wherever that is possible.
    const reentrant = this.#reentrant || canTrack();
    return (this.#reader ??= new Lock(
      this.#services,
      new ReadPrimitive(this.#services, this.name),
      reentrant,
    ));
  }

  writeLock(): RLock {
    const services = this.#services;
    return (this.#writer ??= new Lock(services, new WritePrimitive(services, this.name), this.#reentrant));
  }
}
