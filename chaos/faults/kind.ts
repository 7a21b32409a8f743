import type { Fault } from '../history.js';
import type { Random } from '../random.js';

export interface FaultKind<Target> extends Pick<Fault, 'unseats' | 'outage' | 'aftermath'> {
  /** Resolves once the fault has been mended, with whatever else the checker has to know of it. */
  inject(target: Target, random: Random): Promise<Partial<Fault> | void>;
}

export type FaultKinds<Target> = Record<string, FaultKind<Target>>;

export const OUTAGE = { unseats: true, outage: true };
/** A client needs this long to give up a socket that is open and silent. */
export const SILENT_SOCKET = { aftermath: 6000 };
