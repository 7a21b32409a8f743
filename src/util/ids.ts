import { randomBytes, randomInt } from 'node:crypto';
import { hostname } from 'node:os';

const PERMIT_SERIAL_DIGITS = 4;
const PERMIT_SERIALS = 36 ** PERMIT_SERIAL_DIGITS;

/** Twelve characters, 72 random bits. */
export function randomId(): string {
  return randomBytes(9).toString('base64url');
}

/** Makes one client's identifiers. None is ever used twice. */
export class Ids {
  /** Stands for the whole client in a line of waiting clients. */
  readonly ticket: string = String(randomInt(2 ** 47));
  private readonly ownerPrefix = `${hostname()}:${process.pid}:${randomId()}.`;
  private serial = 0;
  private permitPrefix = '';
  private permitSerial = PERMIT_SERIALS;

  owner(): string {
    return this.ownerPrefix + (this.serial++).toString(36);
  }

  /** Redisson wants 16 bytes. Ours are ASCII, so that they travel as text. */
  permit(): string {
    if (this.permitSerial === PERMIT_SERIALS) {
      this.permitPrefix = randomId();
      this.permitSerial = 0;
    }
    return this.permitPrefix + (this.permitSerial++).toString(36).padStart(PERMIT_SERIAL_DIGITS, '0');
  }
}

/** The host and pid in an owner field. Java's owners have neither. */
export function parseOwner(id: string): { host: string | null; pid: number | null } {
  const match = /^(.*):(\d+):[\w-]{12}\.[a-z\d]+$/s.exec(id);
  return match ? { host: match[1]!, pid: Number(match[2]) } : { host: null, pid: null };
}
