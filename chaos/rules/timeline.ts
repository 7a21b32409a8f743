// What the rules share: who held what and when, and which faults could explain it.
import type { Call, Fault, History } from '../history.js';

/** A call that held something, and believed so from `enteredAt` to `trustedUntil`. */
export type Tenure = Call & { enteredAt: number; trustedUntil: number };

/** How long a client may need to reconnect once a fault has ended. */
const AFTERMATH = 2000;

export const describe = ({ operation, id, enteredAt, trustedUntil }: Call): string =>
  `${operation} ${id}${enteredAt === undefined ? '' : ` [${enteredAt}, ${trustedUntil}]`}`;

export const killOf = (faults: Fault[], pid: number): Fault | undefined =>
  faults.find((fault) => fault.kind === 'kill' && fault.pid === pid);

/**
 * A tenure ends at the holder's last step before it released, was told of its loss or was killed. A paused
 * holder takes no steps, so a pause past the lease needs no exception. One that carries on untold is caught.
 */
export function tenuresByName({ calls, faults }: History): Map<string, Tenure[]> {
  const tenures = new Map<string, Tenure[]>();
  for (const call of calls) {
    const { enteredAt } = call;
    const trustedUntil = call.leftAt === undefined ? killOf(faults, call.pid)?.from : call.trustedUntil;
    if (enteredAt === undefined || trustedUntil === undefined || trustedUntil < enteredAt) continue;
    for (const name of call.names) {
      if (!tenures.has(name)) tenures.set(name, []);
      tenures.get(name)!.push({ ...call, enteredAt, trustedUntil });
    }
  }
  for (const list of tenures.values()) list.sort((a, b) => a.enteredAt - b.enteredAt);
  return tenures;
}

export const recoveryOf = ({ to, aftermath = AFTERMATH }: Fault): number => to + aftermath;

/** The faults of the servers and of the worker `pid` that, with their aftermath, reach into an interval. */
export const faultsDuring = (faults: Fault[], pid: number, from: number, to: number): Fault[] =>
  faults.filter((fault) => (fault.pid ?? pid) === pid && fault.from < to && from < recoveryOf(fault));

export const outagesDuring = (faults: Fault[], pid: number, from: number, to: number): Fault[] =>
  faultsDuring(faults, pid, from, to).filter(({ outage }) => outage);

/** The longest part of an interval in which the worker `pid` could reach primaries that worked. */
export function longestCalm(faults: Fault[], pid: number, from: number, to: number): number {
  let [longest, calmSince] = [0, from];
  for (const outage of outagesDuring(faults, pid, from, to).sort((a, b) => a.from - b.from)) {
    longest = Math.max(longest, outage.from - calmSince);
    calmSince = Math.max(calmSince, recoveryOf(outage));
  }
  return Math.max(longest, to - calmSince);
}
