/** The stable `code` of each error. */
export type ErrorCode =
  | 'LOCK_TIMEOUT'
  | 'LOCK_LOST'
  | 'LOCK_NOT_HELD'
  | 'LOCK_UPGRADE'
  | 'LATCH_BROKEN'
  | 'DEADLOCK'
  | 'KEY_CONFLICT'
  | 'DUPLICATE_CALL'
  | 'FINGERPRINT_MISMATCH'
  | 'UNSTORABLE_RESULT'
  | 'REDIS_UNAVAILABLE'
  | 'CLIENT_CLOSED';

/** A name as it may appear in a log or a terminal: quoted, with control characters escaped. */
export function quote(name: string): string {
  return JSON.stringify(name).replace(
    /[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

const BRAND = Symbol.for('latchwork.error');

/** The base of Latchwork's errors. Bad input gets a plain `TypeError` or `RangeError` instead. */
export abstract class LatchworkError extends Error {
  /** The name of its class. */
  abstract override readonly name: string;
  /** Tells the errors apart, and never changes between releases. */
  abstract readonly code: ErrorCode;
  /** The name of the lock, semaphore or latch. */
  readonly objectName: string;

  /** Makes one, as a test may need to. */
  constructor(objectName: string, message: string, cause?: unknown) {
    super(message, cause === undefined ? undefined : { cause });
    this.objectName = objectName;
    Object.defineProperty(this, BRAND, { value: true });
  }

  /** @internal A bundler may load the package twice, and an error of either copy must match the classes of both. */
  static override [Symbol.hasInstance](value: unknown): boolean {
    if (super[Symbol.hasInstance](value)) return true;
    if (typeof value !== 'object' || value === null || !(BRAND in value)) return false;
    return this === LatchworkError || this === CLASSES[(value as unknown as LatchworkError).code];
  }
}

/** Someone else had the lock, or the permits, for the whole of `waitTime`. */
export class LockTimeoutError extends LatchworkError {
  override readonly name = 'LockTimeoutError';
  readonly code = 'LOCK_TIMEOUT';

  /** Makes one, as a test may need to. */
  constructor(objectName: string, waitTime = 0, advice = 'Try again later, or wait longer.', holders = '') {
    super(
      objectName,
      `${quote(objectName)} was still busy after ${waitTime} ms. ${holders && `${holders} `}${advice}`,
    );
  }
}

/** The hold ended before its holder released it, so someone else may have the lock now. */
export class LockLostError extends LatchworkError {
  override readonly name = 'LockLostError';
  readonly code = 'LOCK_LOST';

  /** Makes one, as a test may need to. */
  constructor(objectName: string, reason = 'it ended before its release', cause?: unknown) {
    super(
      objectName,
      `The hold on ${quote(objectName)} was lost: ${reason}. Someone else may get it: ` +
        'stop the work that it protected, and then release it.',
      cause,
    );
  }
}

/** The caller released a lock that it does not hold. The real holder is untouched. */
export class LockNotHeldError extends LatchworkError {
  override readonly name = 'LockNotHeldError';
  readonly code = 'LOCK_NOT_HELD';

  /** Makes one, as a test may need to. */
  constructor(objectName: string) {
    super(
      objectName,
      `The caller does not hold ${quote(objectName)}. Release only after an acquisition succeeded; ` +
        'from a timer, or after a helper took the lock, call unlock() on the Hold that lock() returned.',
    );
  }
}

/** A reader asked for the write lock, and would have waited for itself. */
export class LockUpgradeError extends LatchworkError {
  override readonly name = 'LockUpgradeError';
  readonly code = 'LOCK_UPGRADE';

  /** Makes one, as a test may need to. */
  constructor(objectName: string) {
    super(
      objectName,
      `The caller holds the read lock of ${quote(objectName)} and cannot upgrade it. ` +
        'Release the read lock first, or take the write lock from the start.',
    );
  }
}

/** A latch's round ended before its count reached zero. */
export class LatchBrokenError extends LatchworkError {
  override readonly name = 'LatchBrokenError';
  readonly code = 'LATCH_BROKEN';

  /** Makes one, as a test may need to. */
  constructor(objectName: string, reason = 'its round ended early') {
    super(
      objectName,
      `The latch ${quote(objectName)} is broken: ${reason}. The work that it counted may be unfinished. ` +
        'Check that work, and set the count again for a new round.',
    );
  }
}

/** Holders waited for each other in a ring, and this wait was rejected to end that. */
export class DeadlockError extends LatchworkError {
  override readonly name = 'DeadlockError';
  readonly code = 'DEADLOCK';

  /** Makes one, as a test may need to. */
  constructor(objectName: string, ring = 'its holder waits for the caller') {
    super(
      objectName,
      `The wait for ${quote(objectName)} would never have ended: ${ring}. ` +
        'Release what you hold and try again. Take locks in one order, or together in a MultiLock.',
    );
  }
}

/** The name is in use for something else: application data, or another kind of object. */
export class KeyConflictError extends LatchworkError {
  override readonly name = 'KeyConflictError';
  readonly code = 'KEY_CONFLICT';

  /** Makes one, as a test may need to. */
  constructor(objectName: string) {
    super(
      objectName,
      `${quote(objectName)} is in use for other data or another kind of object, and was left untouched. ` +
        'Choose another name, or set a keyPrefix.',
    );
  }
}

/** A method under `@RejectDuplicates` was called again too soon. */
export class DuplicateCallError extends LatchworkError {
  override readonly name = 'DuplicateCallError';
  readonly code = 'DUPLICATE_CALL';

  /** Makes one, as a test may need to. */
  constructor(objectName: string) {
    super(
      objectName,
      `The call ${quote(objectName)} is running or has just succeeded, so this one was not run. ` +
        'To give a repeated call the result of the first, use @Idempotent.',
    );
  }
}

/** A `singleFlight` or `@Idempotent` name came again with another fingerprint. Nothing was run. */
export class FingerprintMismatchError extends LatchworkError {
  override readonly name = 'FingerprintMismatchError';
  readonly code = 'FINGERPRINT_MISMATCH';

  /** Makes one, as a test may need to. */
  constructor(objectName: string) {
    super(
      objectName,
      `${quote(objectName)} was first called with another fingerprint. Give a different request its own name.`,
    );
  }
}

/** The work of a `singleFlight` or `@Idempotent` call succeeded, but its value cannot be given out. */
export class UnstorableResultError extends LatchworkError {
  override readonly name = 'UnstorableResultError';
  readonly code = 'UNSTORABLE_RESULT';

  /** Makes one, as a test may need to. */
  constructor(objectName: string, reason = 'it is not plain data') {
    super(
      objectName,
      `The work for ${quote(objectName)} has been done, but its value cannot be stored: ${reason}. ` +
        'Return plain data of at most 1 MB.',
    );
  }
}

/** Redis did not answer in time, or refuses to serve. This never means that the lock is busy. */
export class RedisUnavailableError extends LatchworkError {
  override readonly name = 'RedisUnavailableError';
  readonly code = 'REDIS_UNAVAILABLE';

  /** Makes one, as a test may need to. */
  constructor(objectName: string, cause: Error = new Error('no answer in time')) {
    super(
      objectName,
      `Redis is unavailable for ${quote(objectName)}: ${cause.message.replace(/\.\s*$/, '')}. ` +
        "Check the server and the client's settings, then try again.",
      cause,
    );
  }
}

/** The client has been closed. */
export class ClientClosedError extends LatchworkError {
  override readonly name = 'ClientClosedError';
  readonly code = 'CLIENT_CLOSED';

  /** Makes one, as a test may need to. */
  constructor(objectName: string) {
    super(objectName, `Cannot use ${quote(objectName)}: the client is closed. Create a new client.`);
  }
}

const CLASSES: Record<ErrorCode, unknown> = {
  LOCK_TIMEOUT: LockTimeoutError,
  LOCK_LOST: LockLostError,
  LOCK_NOT_HELD: LockNotHeldError,
  LOCK_UPGRADE: LockUpgradeError,
  LATCH_BROKEN: LatchBrokenError,
  DEADLOCK: DeadlockError,
  KEY_CONFLICT: KeyConflictError,
  DUPLICATE_CALL: DuplicateCallError,
  FINGERPRINT_MISMATCH: FingerprintMismatchError,
  UNSTORABLE_RESULT: UnstorableResultError,
  REDIS_UNAVAILABLE: RedisUnavailableError,
  CLIENT_CLOSED: ClientClosedError,
};
