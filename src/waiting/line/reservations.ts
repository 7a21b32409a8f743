// Keeps a composite from starving. reservations.lua explains it.
import { TIME } from '../../redis/scripts/parts.js';
import { luaPart } from '../../redis/scripts/script.js';
import { epochTime } from '../../util/time.js';
import type { Attempt } from '../primitive.js';
import { TURN } from './line.js';
import reservations from './reservations.lua';

export const RESERVATIONS = luaPart(reservations, TURN, TIME);

/** The rank of a caller that has no reservation, and yields to all that do. */
export const UNRESERVED = '9000000000000000';

/**
 * When the wait began, in microseconds. Every server must see the same order, so this is the client's clock.
 * One that is wrong only changes who goes first.
 */
export function reservationId(waitingSince: number): string {
  return String(Math.floor(epochTime(waitingSince) * 1000));
}

/**
 * Adds the caller's rank to an attempt's arguments, unless it is the usual one. It is the id of its
 * reservation, and negative if it holds a lock already: whoever reserved may be waiting for that very lock.
 */
export function withRank(args: string[], { intent, forHolder, terms }: Attempt, rank = terms.rank): string[] {
  if (forHolder && (rank !== undefined || intent !== 'try')) args.push(`-${rank ?? UNRESERVED}`);
  else if (rank !== undefined) args.push(rank);
  return args;
}
