import { type LockTimeoutError, quote } from '../../errors.js';
import { checkCount, checkLease, checkOptions, type Duration } from '../../options.js';
import { replyOf } from '../../redis/call.js';
import { tagged } from '../../redis/keys.js';
import type { Operation } from '../../redis/scripts/script.js';
import { noop } from '../../util/noop.js';
import { turnOf } from '../../waiting/line/line.js';
import type { Services } from '../../waiting/services.js';
import { timeoutError } from '../../waiting/timeout.js';
import { Declarations, type Use } from './declarations.js';
import { expirableLeasesKey, leasesKey, recordKey } from './keys.js';
import { DECLARE, DELETE, LEAVE, SET, TRY_SET } from './operations.js';
import { readSemaphore } from './state.js';
import { Unreleased } from './unreleased.js';

/** Options of both semaphores. */
export interface SemaphoreOptions {
  /** The limit. A missing semaphore is set up with it, and one with another limit is resized, once per client. */
  permits?: number;
  /** The semaphore is removed once no permit has been taken, released or under lease for this long. */
  expiresIn?: Duration;
}

export type SemaphoreServices = Pick<Services, 'store' | 'coordinator' | 'grants' | 'shutdown'>;

/** What a client remembers of its semaphores, whichever object it uses for them. */
interface Memory {
  readonly declarations: Declarations;
  readonly unreleased: Unreleased;
}

const memories = new WeakMap<SemaphoreServices['store'], Memory>();

function memoryOf({ store, shutdown }: SemaphoreServices): Memory {
  let memory = memories.get(store);
  if (!memory) {
    memory = { declarations: new Declarations(), unreleased: new Unreleased(shutdown) };
    memories.set(store, memory);
  }
  return memory;
}

/** One semaphore's keys, and the calls that both kinds share. */
export class PermitCounter {
  readonly key: string;
  readonly leases: string;
  readonly record: string;
  readonly channel: string;
  readonly turn: string;
  readonly localId: string;
  /** The `permits` option. */
  readonly limit: number | undefined;
  readonly expires: boolean;
  /** The options, as record.lua reads them. */
  readonly setup: string;
  readonly memory: Memory;
  private readonly declaration: string | undefined;

  constructor(
    readonly services: SemaphoreServices,
    readonly name: string,
    /** What its calls count as, but for those that lease. */
    private readonly use: Exclude<Use, 'leased'>,
    options: SemaphoreOptions,
  ) {
    checkOptions(options, ['permits', 'expiresIn']);
    const { permits, expiresIn } = options;
    this.limit = permits === undefined ? undefined : checkCount(permits, 'permits');
    this.expires = expiresIn !== undefined;
    this.setup = `${this.limit ?? ''} ${this.expires ? checkLease(expiresIn, 'expiresIn') : ''}`;
    this.declaration = this.expires || permits !== undefined ? `${this.setup} ${name}` : undefined;
    this.key = services.store.keyPrefix + name;
    const tag = tagged(this.key);
    this.leases = use === 'expirable' ? expirableLeasesKey(this.key) : leasesKey(this.key);
    this.record = recordKey(this.key);
    this.channel = `redisson_sc:${tag}`;
    this.turn = turnOf(this.key);
    this.localId = `s${name}`;
    this.memory = memoryOf(services);
  }

  /** The id of its primitives. */
  get id(): string {
    return this.services.store.ids.local + this.localId;
  }

  keys(): string[] {
    return [this.key, this.leases, this.record];
  }

  /** Applies the options unless this client has. The request leaves in one batch with the call that follows. */
  declare(leasing = false): void {
    const { declaration, use } = this;
    if (declaration === undefined) return;
    const { declarations } = this.memory;
    const asUse = leasing && use === 'unowned' ? 'leased' : use;
    if (!declarations.begin(declaration, asUse)) return;
    (this.change(DECLARE, asUse) as Promise<number | [total: number]>).then(
      (reply) => {
        if (Array.isArray(reply)) this.warnOfOtherTotal(reply[0]);
        else if (reply < 0 && asUse === 'unowned') declarations.leaveUnsettled(declaration);
      },
      // The call behind it meets the same fault, and reports it.
      () => declarations.forget(declaration),
    );
  }

  timeoutError(waitTime: number): Promise<LockTimeoutError> {
    return timeoutError(this, waitTime, async (report) => {
      const holders = (await readSemaphore(this.services.store, this.name))?.holders ?? [];
      // An expirable permit has only an id, with which any reader of the message could release it.
      report(
        this.name,
        holders.filter(({ host }) => host !== null),
      );
    });
  }

  ask(operation: Operation, ...args: string[]): Promise<number> {
    const { transport } = this.services.store;
    return replyOf(transport.run(operation, this.name, this.keys(), [this.channel, this.setup, ...args]));
  }

  change(operation: Operation, ...args: string[]): Promise<number> {
    const { receipts } = this.services.store;
    return receipts.change(operation, this.name, this.keys(), [this.channel, this.setup, ...args]);
  }

  /** A change that may shrink it. A permit that passed from one local holder to the next would miss that. */
  async resize(operation: Operation, ...args: string[]): Promise<void> {
    const { coordinator } = this.services;
    coordinator.closeHandOverWindow(this.id);
    await this.change(operation, ...args);
    // An acquisition during the resize may have reopened the hand-over window.
    coordinator.closeHandOverWindow(this.id);
  }

  leave(): void {
    this.ask(LEAVE, this.turn, this.services.store.ids.client).catch(noop);
  }

  /** Reads a count, with the options applied. */
  count(operation: Operation): Promise<number> {
    this.declare();
    return this.ask(operation, this.use);
  }

  async set(total: number): Promise<void> {
    checkCount(total, 'permits');
    // The `permits` option is not applied after this, which would undo it.
    if (this.declaration) this.memory.declarations.begin(this.declaration, 'leased');
    await this.resize(SET, String(total), this.use);
  }

  async trySet(total: number): Promise<boolean> {
    return (await this.change(TRY_SET, String(checkCount(total, 'permits')))) === 1;
  }

  async delete(): Promise<boolean> {
    const deleted = await this.change(DELETE);
    await this.services.grants.check(this.id);
    return deleted === 1;
  }

  private warnOfOtherTotal(total: number): void {
    const { name, limit } = this;
    this.services.grants.reporter.warn({
      code: 'PERMITS_DIFFER',
      name,
      message:
        `${quote(name)} has ${total} permits, free or leased, and not the ${limit} of its permits option. It was ` +
        `set up with no limit on record, so it is left as it is. Call setPermits(${limit}) once to change it.`,
    });
  }
}
