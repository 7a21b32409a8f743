import type { LockServices } from '../../locks/hash/admin.js';
import { HashLock } from '../../locks/hash/hash-lock.js';
import { lockChannel } from '../../locks/hash/keys.js';
import { HASH } from '../../locks/hash/parts.js';
import type { Exchange } from '../../redis/call.js';
import { PUBLISH } from '../../redis/scripts/parts.js';
import { luaPart, Script } from '../../redis/scripts/script.js';
import type { Attempt, Channel, Traits } from '../../waiting/primitive.js';
import { runKeys } from './record.js';
import runLua from './run.lua';
import { Start } from './start.js';

const script = new Script();
const PART = luaPart(runLua, PUBLISH, HASH);
const PROBE = script.operation('probe', PART, { grants: true });
const START = script.operation('start', PART, { grants: true });
const FINISH = script.operation('finish', PART, { givesBack: true });

const TRAITS: Traits = { kind: 'once', queue: 'individual', ownership: 'non-reentrant' };

/** Which other runs make a call skip. */
export interface SkipRule {
  /** Those that started less than this long ago. With 0 and no tick, only one that is going. */
  readonly within: number;
  readonly tick?: number;
  /** Only those that succeeded. It waits for one that is going. */
  readonly untilSuccess?: boolean;
}

/**
 * One call's run. Once its start is recorded, nobody can tell a starter that died before the job from one that
 * died in it. So it first probes that the primary and the replicas answer, and an outage finds nothing recorded.
 */
export class Run extends HashLock {
  /** What the release will record. A run that never began is undone. */
  ending: 'undone' | 'failed' | 'succeeded' = 'undone';
  /** Whether it leaves a record, which outlasts its lock. */
  readonly recorded: boolean;
  private readonly keys = runKeys(this.key);
  private start: Start | undefined;
  private confirmation: Exchange | undefined;

  constructor(
    services: LockServices,
    name: string,
    private readonly rule: SkipRule,
  ) {
    super(services, TRAITS, name);
    this.recorded = rule.within > 0 || rule.tick !== undefined;
  }

  get skipped(): boolean {
    return this.start?.skipped === true;
  }

  attempt({ owner, lease }: Attempt): Exchange {
    const { within, tick = '', untilSuccess } = this.rule;
    const args = [owner, String(lease), String(within), String(tick)];
    if (untilSuccess) args.push('untilSuccess');
    const operations = this.recorded ? [PROBE, START] : [START];
    return (this.start = new Start(
      operations.map((operation) => () => this.run(operation, this.keys, args)),
    ));
  }

  /** Tells other callers that this start will not be undone unused, so that they may skip. */
  confirm(owner: string): void {
    // Any lease above 0 makes it wait for the replicas, and none shortens the present one.
    this.confirmation = this.recount(owner, 1, 1, this.store.cleanupTimeout);
  }

  release(owner: string, _kept: number, timeout: number): Exchange {
    const args = [owner, lockChannel(this.key)];
    this.confirmation?.cancel();
    return this.recorded && this.ending !== 'failed'
      ? this.run(FINISH, this.keys, [...args, this.ending], timeout)
      : this.run(FINISH, [this.key], args, timeout);
  }

  leave(): void {}

  channels(): Channel[] {
    return this.rule.untilSuccess ? [{ name: lockChannel(this.key), key: this.key }] : [];
  }
}
