import { createHash } from 'node:crypto';
import { checkDuration, checkLease, describe, type Duration, type WaitOptions } from '../../options.js';

/** Options of {@link Client.singleFlight}. `waitTime` and `signal` end a caller's wait, and never the work. */
export interface SingleFlightOptions extends WaitOptions {
  /** Also give the value to those who call within this long of the end of the work. The default is 0. */
  keepFor?: Duration;
  /** Stands for the request. A call whose fingerprint differs from the first's gets `FingerprintMismatchError`. */
  fingerprint?: string;
}

export function checkKeepFor(keepFor: unknown): number {
  return checkDuration(keepFor, 'keepFor') && checkLease(keepFor, 'keepFor, unless 0,');
}

/** Only a digest is stored, so a fingerprint may be long or confidential. */
export function digestOf(fingerprint: unknown): string {
  if (fingerprint === undefined) return '';
  return createHash('sha256').update(checkFingerprint(fingerprint), 'utf16le').digest('base64url');
}

export function checkFingerprint(fingerprint: unknown): string {
  if (typeof fingerprint !== 'string') {
    throw new TypeError(`A fingerprint must be a string, not ${describe(fingerprint)}`);
  }
  return fingerprint;
}
