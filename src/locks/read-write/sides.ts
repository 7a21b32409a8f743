// The two sides of a read-write lock.
import { LockUpgradeError } from '../../errors.js';
import type { Grant, GrantHold } from '../../leases/grant.js';
import type { Flow } from '../../ownership/index.js';
import type { Exchange } from '../../redis/call.js';
import { tagged } from '../../redis/keys.js';
import { ANY_EXISTS, PUBLISH } from '../../redis/scripts/parts.js';
import { luaPart, Script } from '../../redis/scripts/script.js';
import { noop } from '../../util/noop.js';
import { RESERVATIONS, withRank } from '../../waiting/line/reservations.js';
import type { Attempt, Channel, Traits } from '../../waiting/primitive.js';
import type { LockServices } from '../hash/admin.js';
import { HashLock } from '../hash/hash-lock.js';
import { firstReadMarker, heartbeats, lockId, readWriteChannel } from '../hash/keys.js';
import { HASH, HEARTBEATS, READERS } from '../hash/parts.js';
import readWriteLock from './read-write-lock.lua';
import read from './read.lua';
import write from './write.lua';

const script = new Script();
const SHARED = luaPart(readWriteLock, ANY_EXISTS, RESERVATIONS, PUBLISH, HASH, HEARTBEATS, READERS);
const READ = luaPart(read, SHARED);
const WRITE = luaPart(write, SHARED);
const ACQUIRE_READ = script.operation('acquireRead', READ, { grants: true });
const RENEW_READ = script.operation('renewRead', READ, { durable: true, urgent: true });
const ENTER_READ = script.operation('renewRead', READ, { durable: true });
const EXIT_READ = script.operation('renewRead', READ, { givesBack: true });
const SHORTEN_READ = script.operation('shortenRead', READ, { givesBack: true });
const RELEASE_READ = script.operation('releaseRead', READ, { givesBack: true });
const ACQUIRE_WRITE = script.operation('acquireWrite', WRITE, { grants: true });
const RELEASE_WRITE = script.operation('releaseWrite', WRITE, { givesBack: true });
const LEAVE = script.operation('leave', SHARED);

// Java's watchdog sets the TTL of a read hash to its own timeout, even where that shortens it.
const READ_TRAITS: Traits = { kind: 'read', queue: 'individual', ownership: 'shared', restoresLease: true };
const WRITE_TRAITS: Traits = { kind: 'write', queue: 'exclusive', handOver: 'quiet', ownership: 'exclusive' };

abstract class ReadWriteSide extends HashLock {
  protected readonly channel = readWriteChannel(this.key);

  override get blockedBy(): string[] {
    return this.side === 'read' ? [this.otherSide] : [this.id, this.otherSide];
  }

  protected get otherSide(): string {
    return this.store.ids.local + lockId(this.side === 'read' ? 'write' : 'read', this.name);
  }

  channels(): Channel[] {
    return [{ name: this.channel, key: this.key }];
  }

  /** Redis notes each waiting reader, but only the client of waiting writers. */
  leave(owner: string): void {
    this.run(LEAVE, this.allKeys(owner), [
      this.side === 'read' ? owner : this.store.ids.client,
      this.channel,
    ]);
  }

  protected holdOnOtherSide(flow: Flow): GrantHold | undefined {
    return this.services.grants.findHold(flow, this.otherSide);
  }

  /** Only keys that exist while it is held. A server that is moving them refuses a call that names others. */
  protected heldKeys(owner: string): string[] {
    return [this.key, firstReadMarker(this.key, owner)];
  }

  protected allKeys(owner: string): string[] {
    const { key } = this;
    return [key, firstReadMarker(key, owner), `latchwork_order:${tagged(key)}`, heartbeats(key)];
  }
}

export class WritePrimitive extends ReadWriteSide {
  /** The writer that also took the read lock, which may have prolonged the key past the writer's lease. */
  readingOwner: string | undefined;

  constructor(services: LockServices, name: string) {
    super(services, WRITE_TRAITS, name, 'write');
  }

  attempt(attempt: Attempt): Exchange {
    const { owner, lease, intent } = attempt;
    const args = [owner, String(lease), intent, this.store.ids.client, this.turn];
    return this.run(ACQUIRE_WRITE, this.allKeys(owner), withRank(args, attempt));
  }

  release(owner: string, kept: number, timeout: number): Exchange {
    return this.run(RELEASE_WRITE, this.allKeys(owner), [owner, this.channel, String(kept)], timeout);
  }

  override checkEntry(flow: Flow, held: Grant | undefined): void {
    if (!held && this.holdOnOtherSide(flow)?.state === 'held') throw new LockUpgradeError(this.name);
  }

  onExpiry(owner: string): void {
    if (owner === this.readingOwner) this.undo(owner);
  }

  protected override field(owner: string): string {
    return `${owner}:write`;
  }
}

export class ReadPrimitive extends ReadWriteSide {
  constructor(services: LockServices, name: string) {
    super(services, READ_TRAITS, name, 'read');
  }

  attempt(attempt: Attempt): Exchange {
    const { owner, lease, intent, flow } = attempt;
    const writer = this.holdOnOtherSide(flow)?.grant;
    if (writer) (writer.primitive as WritePrimitive).readingOwner = writer.owner;
    const args = [owner, String(lease), intent, writer ? `${writer.owner}:write` : '', this.turn];
    return this.run(ACQUIRE_READ, this.allKeys(owner), withRank(args, attempt));
  }

  override renew(owner: string, lease: number, timeout: number): Exchange {
    return this.run(RENEW_READ, this.heldKeys(owner), [owner, String(lease)], timeout);
  }

  override recount(owner: string, count: number, lease: number, timeout: number): Exchange {
    const args = [owner, String(lease), String(count)];
    return this.run(lease > 0 ? ENTER_READ : EXIT_READ, this.heldKeys(owner), args, timeout);
  }

  override shorten(owner: string, count: number, lease: number, timeout: number): Exchange {
    return this.run(SHORTEN_READ, this.heldKeys(owner), [owner, String(lease), String(count)], timeout);
  }

  release(owner: string, _kept: number, timeout: number): Exchange {
    const release = this.run(RELEASE_READ, this.heldKeys(owner), [owner, this.channel], timeout);
    // A writer shares its TTL with its own readers, and Redis does not know how much of that is the writer's.
    for (const writer of this.services.grants.of(this.otherSide) ?? []) {
      if ((writer.primitive as WritePrimitive).readingOwner === writer.owner) writer.shorten(noop);
    }
    return release;
  }
}
