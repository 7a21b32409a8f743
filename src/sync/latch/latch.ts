import { LatchBrokenError } from '../../errors.js';
import {
  checkCount,
  checkLease,
  checkOptions,
  checkTerms,
  type Duration,
  WAIT_FOR_EVER,
  WAIT_OPTIONS,
  type WaitOptions,
} from '../../options.js';
import { replyOf } from '../../redis/call.js';
import type { Operation } from '../../redis/scripts/script.js';
import type { Store } from '../../redis/store.js';
import type { Coordinator } from '../../waiting/coordinator.js';
import { Opening } from './opening.js';
import { channelOf, COUNT, COUNT_DOWN, DELETE, FAIL, keysOf, TRY_SET } from './operations.js';

const MAX_ID_BYTES = 1024;
/** A longer message is cut short rather than refused: the round must end all the same. */
const MAX_MESSAGE_LENGTH = 1000;

/** Options of {@link CountDownLatch.trySetCount}. */
export interface RoundOptions {
  /** The latch breaks unless its count reaches zero within this time, from 10 ms to a year. */
  expiresIn?: Duration;
}

/** Gives the id as Redis stores it, which is empty for none. */
function checkId(id: unknown): string {
  if (id === undefined) return '';
  const text = typeof id === 'number' && Number.isSafeInteger(id) ? String(id) : id;
  if (typeof text !== 'string' || text === '' || !text.isWellFormed()) {
    throw new TypeError('An id must be a whole number or a non-empty, well-formed string');
  }
  if (Buffer.byteLength(text) > MAX_ID_BYTES) {
    throw new RangeError(`An id must not be longer than ${MAX_ID_BYTES} bytes`);
  }
  return text;
}

/** Lets any number of callers, in any process, wait until a count reaches zero. */
export class CountDownLatch {
  /** The name, without `keyPrefix`. */
  readonly name: string;
  readonly #store: Store;
  readonly #coordinator: Coordinator;
  readonly #key: string;

  /** @internal */
  constructor(store: Store, coordinator: Coordinator, name: string) {
    this.name = name;
    this.#store = store;
    this.#coordinator = coordinator;
    this.#key = store.keyPrefix + name;
  }

  /** Starts a round unless one is still counting, and tells whether it did. A broken latch can be set again. */
  async trySetCount(count: number, options: RoundOptions = {}): Promise<boolean> {
    checkCount(count, 'count');
    checkOptions(options, ['expiresIn']);
    const expiresIn = options.expiresIn === undefined ? '' : checkLease(options.expiresIn, 'expiresIn');
    return await this.#change(TRY_SET, String(count), String(expiresIn));
  }

  /**
   * Lowers the count by one, and at zero wakes every waiter. Each `id` counts once in a round. An open latch stays
   * open, and a broken one broken.
   */
  async countDown(id?: string | number): Promise<void> {
    await this.#change(COUNT_DOWN, checkId(id));
  }

  /** Breaks the round, so that its waiters reject with `message`. Gives false if it was open or broken already. */
  async fail(message: string): Promise<boolean> {
    if (typeof message !== 'string') throw new TypeError('The message must be a string');
    return await this.#change(FAIL, message.slice(0, MAX_MESSAGE_LENGTH));
  }

  /** The count, which is 0 when it is open and stays above that when it is broken. */
  getCount(): Promise<number> {
    return replyOf(this.#store.transport.run(COUNT, this.name, [this.#key], []));
  }

  /**
   * Gives true once it is open, even if it is armed again at once, or false after `waitTime`. Rejects with
   * `LatchBrokenError` if the round fails, passes its deadline or is lost by Redis.
   */
  async await(options?: WaitOptions): Promise<boolean> {
    const terms = checkTerms(options, WAIT_FOR_EVER, WAIT_OPTIONS);
    const opening = new Opening(this.#store, this.name);
    if (!(await this.#coordinator.request(opening, terms))) return false;
    if (opening.breakage) throw new LatchBrokenError(this.name, opening.breakage);
    return true;
  }

  /** Opens it whatever the count, and tells whether it existed. */
  delete(): Promise<boolean> {
    return this.#change(DELETE);
  }

  async #change(operation: Operation, ...args: string[]): Promise<boolean> {
    const key = this.#key;
    const { receipts } = this.#store;
    return (await receipts.change(operation, this.name, keysOf(key), [channelOf(key), ...args])) === 1;
  }
}
