import { randomBytes, randomInt } from 'node:crypto';
import { hostname } from 'node:os';

const OWNER = /^(.*):(\d+):([\w-]{12})\.[a-z\d]+(?:\*\d+)?$/s;

let clientCount = 0;

/** Twelve characters, 72 random bits. */
export function randomId(): string {
  return randomBytes(9).toString('base64url');
}

/** Makes one client's identifiers. None is ever used twice. */
export class Ids {
  /** Stands for the whole client among those that wait in Redis. */
  readonly client: string = String(randomInt(2 ** 47));
  /** Tells the clients of this process apart. */
  readonly local = `${clientCount++}:`;
  /** The part of each of its owners that is this client's alone. */
  readonly ownerTag = randomId();
  private readonly ownerPrefix = `${hostname()}:${process.pid}:${this.ownerTag}.`;
  private serial = 0;

  owner(): string {
    return this.ownerPrefix + (this.serial++).toString(36);
  }
}

/** The host and pid in an owner field. Java's owners have neither. */
export function parseOwner(id: string): { host: string | null; pid: number | null } {
  const match = OWNER.exec(id);
  return match ? { host: match[1]!, pid: Number(match[2]) } : { host: null, pid: null };
}

export function ownerTagOf(id: string): string | undefined {
  return OWNER.exec(id)?.[3];
}
