import { constants } from 'node:os';

/** Failures take their numbers from sysexits.h and the shell, which keeps them apart from a command's own. */
export const EXIT = {
  OK: 0,
  NOT_LOCKED: 1,
  NO_RECORD: 1,
  NOT_CONFIRMED: 2,
  USAGE: 64,
  KEY_CONFLICT: 65,
  REDIS_UNAVAILABLE: 69,
  UNEXPECTED: 70,
  LOCK_TIMEOUT: 75,
  LOCK_LOST: 76,
  DEADLOCK: 78,
  COMMAND_NOT_EXECUTABLE: 126,
  COMMAND_NOT_FOUND: 127,
} as const;

export type ExitName = keyof typeof EXIT;

/** A failure that the command line itself found. */
export class CliError extends Error {
  constructor(
    readonly code: ExitName,
    message: string,
  ) {
    super(message);
  }
}

/** The library's error codes are exit names too. */
export function exitNameOf(error: unknown): ExitName {
  if (error instanceof TypeError || error instanceof RangeError) return 'USAGE';
  const { code } = error as { code?: string };
  return code !== undefined && code in EXIT ? (code as ExitName) : 'UNEXPECTED';
}

export function exitCodeOfSignal(signal: NodeJS.Signals): number {
  return 128 + constants.signals[signal];
}
