import ms from 'ms';
import { quote } from './errors.js';

const MAX_NAME_BYTES = 1024;
const MAX_MEMBERS = 10_000;
const MAX_LABEL_LENGTH = 200;
const MIN_LEASE = 10;
const MAX_LEASE = ms('1y');
/** Java keeps counts in 32 bits. */
const MAX_COUNT = 2 ** 31 - 1;

/** Milliseconds, or a string with a unit, such as `'3s'` or `'5 min'`. Fractions of a millisecond round up. */
export type Duration = number | string;

/** How long to wait, and how to cancel. */
export interface WaitOptions {
  /**
   * Bounds the whole call, an outage included, though the first attempt always has a second to answer. Without
   * it, every call rides out an outage for `outageTimeout`.
   */
  waitTime?: Duration;
  /** Cancels the wait, which rejects with the signal's reason. It has no effect on a hold. */
  signal?: AbortSignal;
  /** Names the calling code in `inspect` and `list`, in up to 200 characters. The default is the callback's name. */
  label?: string;
}

/** How to wait for a lock, and how long to keep it. */
export interface LockOptions extends WaitOptions {
  /** A fixed lease, from 10 ms to a year, which is not renewed. Without it the watchdog renews the hold. */
  leaseTime?: Duration;
  /** The watchdog stops after this long, so a holder that hangs loses the lock. */
  maxHoldTime?: Duration;
}

/** Checked options of one acquisition. */
export interface Terms {
  readonly waitTime: number;
  /** How long the first attempt has to answer, however short the wait. Without a limit, `outageTimeout` ends it. */
  readonly answerTime: number;
  readonly leaseTime: number | undefined;
  readonly maxHoldTime: number;
  readonly signal: AbortSignal | undefined;
  readonly label: string | undefined;
  /** False forbids re-entry, whatever the lock allows. */
  readonly reentrant: boolean;
  /** A callback holds it, so running out of lease is a loss rather than a normal end. */
  readonly scoped: boolean;
  /** It is for a member of a composite, which emits the events. */
  readonly silent: boolean;
  /** Where such a member stands among those who have reserved the name. */
  readonly rank?: string;
}

export const ANSWER_TIME = 1000;

export const WAIT_OPTIONS: readonly string[] = ['waitTime', 'signal', 'label'];
export const LOCK_OPTIONS: readonly string[] = [...WAIT_OPTIONS, 'leaseTime', 'maxHoldTime'];

export const WAIT_FOR_EVER: Terms = {
  waitTime: Infinity,
  answerTime: Infinity,
  leaseTime: undefined,
  maxHoldTime: Infinity,
  signal: undefined,
  label: undefined,
  reentrant: true,
  scoped: false,
  silent: false,
};
export const TRY_ONCE: Terms = { ...WAIT_FOR_EVER, waitTime: 0 };
export const SCOPED: Terms = { ...WAIT_FOR_EVER, scoped: true };

export function describe(value: unknown): string {
  if (typeof value === 'string') return quote(value.slice(0, 40));
  return typeof value === 'number' || value === null || value === undefined ? String(value) : typeof value;
}

export function checkName(name: unknown): string {
  if (typeof name !== 'string' || name === '') {
    throw new TypeError(`A name must be a non-empty string, not ${describe(name)}`);
  }
  // UTF-8 has no form for half a surrogate pair, so different names would share a key.
  if (!name.isWellFormed()) throw new TypeError('A name must be well-formed Unicode');
  if (name.length * 3 > MAX_NAME_BYTES && Buffer.byteLength(name) > MAX_NAME_BYTES) {
    throw new RangeError(`A name must not be longer than ${MAX_NAME_BYTES} bytes`);
  }
  return name;
}

export function checkOptions(options: unknown, allowed: readonly string[]): void {
  if (typeof options !== 'object' || options === null || Array.isArray(options)) {
    throw new TypeError(
      `Options must be an object such as { ${allowed.join(', ')} }, not ${describe(options)}`,
    );
  }
  if (options instanceof AbortSignal) throw new TypeError('Pass a signal as an option: { signal }');
  for (const key in options) {
    if (!allowed.includes(key)) {
      throw new TypeError(`Unknown option ${quote(key)}: expected ${allowed.join(', ')}`);
    }
  }
}

export function checkBoolean(value: unknown, label: string): boolean {
  if (typeof value !== 'boolean') throw new TypeError(`${label} must be a boolean, not ${describe(value)}`);
  return value;
}

export function checkFunction<T>(value: T, label: string): T {
  if (typeof value !== 'function') throw new TypeError(`${label} must be a function, not ${describe(value)}`);
  return value;
}

/** Zero up to Infinity. */
export function checkDuration(value: unknown, label: string): number {
  // A string without a unit is refused: whoever wrote '30' may well have meant seconds.
  const millis = typeof value === 'string' && /[a-z]$/i.test(value) ? ms(value as ms.StringValue) : value;
  if (typeof millis !== 'number') {
    throw new TypeError(`${label} must be milliseconds or a string such as '3s', not ${describe(value)}`);
  }
  if (!(millis >= 0)) throw new RangeError(`${label} must be zero or more, not ${describe(value)}`);
  return Math.ceil(millis);
}

export function checkLease(value: unknown, label: string): number {
  const millis = checkDuration(value, label);
  if (millis < MIN_LEASE || millis > MAX_LEASE) {
    throw new RangeError(`${label} must be between ${MIN_LEASE} ms and a year, not ${describe(value)}`);
  }
  return millis;
}

export function checkCount(value: unknown, label: string, { signed = false } = {}): number {
  if (typeof value !== 'number') throw new TypeError(`${label} must be a number, not ${describe(value)}`);
  const least = signed ? -MAX_COUNT : 0;
  if (!Number.isInteger(value) || value < least || value > MAX_COUNT) {
    throw new RangeError(`${label} must be a whole number from ${least} to ${MAX_COUNT}, not ${value}`);
  }
  return value;
}

export function checkLabel(label: unknown): string {
  if (typeof label !== 'string') throw new TypeError(`label must be a string, not ${describe(label)}`);
  if (label.length > MAX_LABEL_LENGTH) {
    throw new RangeError(`label must not be longer than ${MAX_LABEL_LENGTH} characters`);
  }
  return label;
}

/** Names the acquisition after its callback, unless it has a label. */
export function labelled(terms: Terms, { name }: { readonly name: string }): Terms {
  return name && terms.label === undefined ? { ...terms, label: name.slice(0, MAX_LABEL_LENGTH) } : terms;
}

export function checkMemberCount<T>(members: T[]): T[] {
  if (members.length === 0 || members.length > MAX_MEMBERS) {
    throw new RangeError(`There must be from 1 to ${MAX_MEMBERS} members, not ${members.length}`);
  }
  return members;
}

export function checkTerms(
  options: LockOptions | undefined,
  defaults: Terms,
  allowed: readonly string[] = LOCK_OPTIONS,
): Terms {
  if (options === undefined) return defaults;
  checkOptions(options, allowed);
  const { waitTime, leaseTime, maxHoldTime, signal, label } = options;
  if (signal !== undefined && typeof (signal as AbortSignal | null)?.addEventListener !== 'function') {
    throw new TypeError(`signal must be an AbortSignal, not ${describe(signal)}`);
  }
  return {
    waitTime: waitTime === undefined ? defaults.waitTime : checkDuration(waitTime, 'waitTime'),
    answerTime: waitTime === undefined ? defaults.answerTime : ANSWER_TIME,
    leaseTime: leaseTime === undefined ? undefined : checkLease(leaseTime, 'leaseTime'),
    maxHoldTime: maxHoldTime === undefined ? Infinity : checkLease(maxHoldTime, 'maxHoldTime'),
    signal,
    label: label === undefined ? undefined : checkLabel(label),
    reentrant: defaults.reentrant,
    scoped: defaults.scoped,
    silent: defaults.silent,
  };
}

/** Sorts out `(fn)` and `(options, fn)`. */
export function optionsAndCallback<Options, Callback>(
  first: Options | Callback | undefined,
  second: Callback | undefined,
): [Options | undefined, Callback] {
  return typeof first === 'function' && second === undefined
    ? [undefined, first as Callback]
    : [first as Options | undefined, checkFunction(second as Callback, 'The callback')];
}
