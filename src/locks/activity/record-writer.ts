import { replyOf } from '../../redis/call.js';
import type { Operation } from '../../redis/scripts/script.js';
import type { Store } from '../../redis/store.js';
import { noop } from '../../util/noop.js';
import { now } from '../../util/time.js';
import { ERASE, INDEX, indexKeys, recordKey, UNINDEX, WRITE } from './record.js';

/** A record expires after 6 s, and an index after a minute. */
const REFRESH_INTERVAL = 2000;
const INDEX_INTERVAL = 20_000;
const ARGUMENTS_PER_CALL = 400;
const TIMEOUT = 1000;

/** One client's long holds and waits on one server, at one moment. */
export class Snapshot {
  readonly fields = new Map<string, string>();
  readonly awaitedKeys = new Set<string>();
  /** Others watch such a record for signs of life, so it is written even when nothing has changed. */
  hasDependencies = false;
}

/** Keeps a client's record on one server equal to its latest snapshot, by sending what has changed. */
export class RecordWriter {
  private readonly key: string;
  private written = new Map<string, string>();
  private readonly indexedAt = new Map<string, number>();
  /** Empty while it is unknown what Redis has. */
  private version = '';
  private versions = 0;
  private updates = 0;
  private writtenAt = 0;
  private writing = false;

  constructor(
    private readonly store: Store,
    private readonly ownerTag: string,
  ) {
    this.key = recordKey(ownerTag);
  }

  /** Gives false once there is nothing left to keep. A snapshot that comes during a write is skipped. */
  update(snapshot: Snapshot): boolean {
    if (this.writing) return true;
    this.updateIndexes(snapshot.awaitedKeys);
    if (snapshot.fields.size === 0) {
      this.send(ERASE, [this.key], []).catch(noop);
      return false;
    }
    this.writing = true;
    this.write(snapshot)
      .catch(() => (this.version = ''))
      .finally(() => (this.writing = false));
    return true;
  }

  private async write({ fields, hasDependencies }: Snapshot): Promise<void> {
    if (this.version === '') this.written.clear();
    const changes: string[] = [];
    for (const field of this.written.keys()) if (!fields.has(field)) changes.push(field, '');
    for (const [field, value] of fields) if (this.written.get(field) !== value) changes.push(field, value);
    if (changes.length === 0 && !hasDependencies && now() - this.writtenAt < REFRESH_INTERVAL) return;
    changes.push('update', String(++this.updates));
    this.writtenAt = now();
    for (let at = 0; at < changes.length; at += ARGUMENTS_PER_CALL) {
      const version = String(++this.versions);
      const head = [this.version, version, String(Math.round(now()))];
      const stored = await this.send(
        WRITE,
        [this.key],
        head.concat(changes.slice(at, at + ARGUMENTS_PER_CALL)),
      );
      this.version = stored ? version : '';
      // Redis has lost the record, and so perhaps the indexes too.
      if (!stored) return this.indexedAt.forEach((_, key) => this.indexedAt.set(key, -Infinity));
    }
    this.written = fields;
  }

  private updateIndexes(keys: Set<string>): void {
    const time = now();
    for (const key of this.indexedAt.keys()) {
      if (keys.has(key)) continue;
      this.indexedAt.delete(key);
      this.send(UNINDEX, indexKeys(key), [this.ownerTag]).catch(noop);
    }
    for (const key of keys) {
      if (time - (this.indexedAt.get(key) ?? -Infinity) < INDEX_INTERVAL) continue;
      this.indexedAt.set(key, time);
      this.send(INDEX, indexKeys(key), [this.ownerTag]).catch(noop);
    }
  }

  private send(operation: Operation, keys: string[], args: string[]): Promise<number> {
    return replyOf(this.store.transport.run(operation, this.key, keys, args, TIMEOUT));
  }
}
