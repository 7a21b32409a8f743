// A ticket comes back from a job's payload, so it may have been damaged or made up. The lock's owner in Redis is
// a digest of the whole ticket. So a ticket that differs in any part, its token included, matches no owner, none
// can name an ordinary holder, and what Redis shows is not enough to make one.
import { createHash, randomUUID } from 'node:crypto';
import { checkName } from '../../options.js';

/** The version, the kind, the name in base64url, what Redis granted with, and a secret. */
const FORMAT = /^lw1\.(lock|fair|fenced)\.([\w-]{1,1366})\.([1-9]\d{0,15})\.[\da-f-]{36}$/;

export interface TicketContent {
  readonly kind: string;
  readonly name: string;
  /** A fenced lock's token, and otherwise 1. */
  readonly reply: number;
}

export function writeTicket({ kind, name, reply }: TicketContent): string {
  return ['lw1', kind, Buffer.from(name).toString('base64url'), reply, randomUUID()].join('.');
}

export function readTicket(ticket: unknown): TicketContent {
  const [, kind, name, reply] = (typeof ticket === 'string' && FORMAT.exec(ticket)) || [];
  // The message leaves it out, since whoever reads a log could use what is left of it.
  if (!kind) throw new TypeError('A ticket must be the string that hold.transfer gave');
  return { kind, name: checkName(Buffer.from(name!, 'base64url').toString()), reply: Number(reply) };
}

export function ownerOfTicket(ticket: string): string {
  return `ticket:${createHash('sha256').update(ticket).digest('base64url')}`;
}
