import type { Engine } from '../core/engine.js';
import type { Flow } from '../ownership/flow.js';
import type { Grant } from '../core/grant.js';
import { findHold } from '../core/hold.js';
import { layout } from '../core/layout.js';
import type { Bid, Channel, Traits } from '../core/primitive.js';
import { LockUpgradeError } from '../errors.js';
import type { Exchange } from '../redis/call.js';
import { Script } from '../redis/scripts/script.js';
import { HashPrimitive, lockId } from './hash-primitive.js';
import hash from './hash.lua';
import heartbeats from './heartbeats.lua';
import readWriteLock from './read-write-lock.lua';
import readers from './readers.lua';
import type { RLock } from './rlock.js';
import { SingleLock } from './single-lock.js';

const script = new Script(hash, heartbeats, readers, readWriteLock);
const ACQUIRE_READ = script.operation('acquireRead', { durable: true });
const RENEW_READ = script.operation('renewRead', { durable: true, urgent: true });
const ENTER_READ = script.operation('renewRead', { durable: true });
const EXIT_READ = script.operation('renewRead');
const RELEASE_READ = script.operation('releaseRead');
const ACQUIRE_WRITE = script.operation('acquireWrite', { durable: true });
const RELEASE_WRITE = script.operation('releaseWrite');
const LEAVE = script.operation('leave');

// Java's watchdog sets the TTL of a read hash to its own timeout, even where that shortens it.
const READ: Traits = { kind: 'read', queue: 'alone', ownership: 'shared', needsUpkeep: true };
const WRITE: Traits = { kind: 'write', queue: 'exclusive', handOver: 'quiet', ownership: 'exclusive' };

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

abstract class ReadWriteSide extends HashPrimitive {
  override get rivalId(): string {
    return lockId(this.side === 'read' ? 'write' : 'read', this.name);
  }

  channels(): Channel[] {
    return [this.channel(layout.readWriteChannel(this.key))];
  }

  leave(owner: string): void {
    const waiter = this.side === 'read' ? owner : this.engine.ids.ticket;
    this.run(LEAVE, this.allKeys(owner), [waiter, layout.readWriteChannel(this.key)]);
  }

  /** Only keys that exist while it is held, or a migrating slot would refuse the call. */
  protected heldKeys(owner: string): string[] {
    return [this.key, layout.firstReadMarker(this.key, owner)];
  }

  protected allKeys(owner: string): string[] {
    const { key } = this;
    return [key, layout.firstReadMarker(key, owner), layout.readWriteOrder(key), layout.heartbeats(key)];
  }
}

class ReadPrimitive extends ReadWriteSide {
  attempt({ owner, lease, stance, flow }: Bid): Exchange {
    const writer = findHold(flow, this.engine, this.rivalId)?.grant;
    if (writer) writer.outlivesLease = true;
    const args = [owner, String(lease), stance, writer ? `${writer.owner}:write` : ''];
    return this.run(ACQUIRE_READ, this.allKeys(owner), args);
  }

  override renew(owner: string, lease: number, patience: number): Exchange {
    return this.run(RENEW_READ, this.heldKeys(owner), [owner, String(lease)], patience);
  }

  override recount(owner: string, count: number, lease: number, patience: number): Exchange {
    const args = [owner, String(lease), String(count)];
    return this.run(lease > 0 ? ENTER_READ : EXIT_READ, this.heldKeys(owner), args, patience);
  }

  release(owner: string, _kept: number, patience: number): Exchange {
    return this.run(RELEASE_READ, this.heldKeys(owner), [owner, layout.readWriteChannel(this.key)], patience);
  }
}

class WritePrimitive extends ReadWriteSide {
  attempt({ owner, lease, stance }: Bid): Exchange {
    return this.run(ACQUIRE_WRITE, this.allKeys(owner), [
      owner,
      String(lease),
      stance,
      this.engine.ids.ticket,
    ]);
  }

  release(owner: string, kept: number, patience: number): Exchange {
    return this.run(
      RELEASE_WRITE,
      this.allKeys(owner),
      [owner, layout.readWriteChannel(this.key), String(kept)],
      patience,
    );
  }

  override checkEntry(flow: Flow, held: Grant | undefined): void {
    if (!held && findHold(flow, this.engine, this.rivalId)?.state === 'held') {
      throw new LockUpgradeError(this.name);
    }
  }

  protected override field(owner: string): string {
    return `${owner}:write`;
  }
}

/** @internal */
export class ReadWritePair implements ReadWriteLock {
  private reader: RLock | undefined;
  private writer: RLock | undefined;

  constructor(
    private readonly engine: Engine,
    readonly name: string,
    private readonly reentrant: boolean,
  ) {}

  readLock(): RLock {
    return (this.reader ??= new SingleLock(new ReadPrimitive(this.engine, READ, this.name, 'read'), true));
  }

  writeLock(): RLock {
    return (this.writer ??= new SingleLock(
      new WritePrimitive(this.engine, WRITE, this.name, 'write'),
      this.reentrant,
    ));
  }
}
