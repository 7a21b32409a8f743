// What an empty restart excuses. A holder that can reach Redis learns of its loss within 2 s, and a client that
// knows of the restart grants nothing for 5 s. So holders may overlap only if the first could not reach Redis,
// or if the second is a new client that arrived before any that knew the old server.
import type { Call, Fault, History, Restart } from '../history.js';
import { type Tenure, outagesDuring, recoveryOf } from './timeline.js';

const LOSS_SHOWS = 2000;
const GRANT_PAUSE = 5000;
/** For a busy machine, and for servers that give their uptime in whole seconds. */
const SLACK = 1000;

export type RestartFault = Fault & { restart: Restart };

export const restartsOf = ({ faults }: History, name: string): RestartFault[] =>
  faults.filter((fault): fault is RestartFault => fault.restart?.names.includes(name) ?? false);

/** By when a holder has to know of its loss, and whether an outage of its worker put that off. */
export function noticeOf({ faults }: History, fault: RestartFault, pid: number) {
  const { killedAt, startedAt, servingAt, wasSilent } = fault.restart;
  // A silent socket first has to be given up, which the pause allows for.
  const usual = Math.max(servingAt + LOSS_SHOWS, wasSilent ? startedAt + GRANT_PAUSE : 0) + SLACK;
  let deadline = usual;
  const outages = outagesDuring(faults, pid, killedAt, Infinity).filter((outage) => outage !== fault);
  for (const outage of outages.sort((a, b) => a.from - b.from)) {
    if (outage.from < deadline) deadline = Math.max(deadline, recoveryOf(outage) + LOSS_SHOWS + SLACK);
  }
  return { deadline, wasOutOfReach: deadline > usual };
}

/** When Redis is first known to have answered a call. */
const answerOf = ({ enteredAt, outcome, settledAt }: Call): number =>
  enteredAt ?? (outcome === 'done' ? settledAt! : Infinity);

/** Whether the worker `pid` neither knew the old server, nor came after a client that did. */
function arrivedFirst({ calls }: History, { names, killedAt, startedAt }: Restart, pid: number): boolean {
  const onServer = calls.filter((call) => call.names.some((name) => names.includes(name)));
  const knewOldServer = new Set(onServer.filter((call) => answerOf(call) < killedAt).map((call) => call.pid));
  const arrival = onServer.reduce(
    (at, call) => (call.pid === pid ? Math.min(at, call.askedAt) : at),
    Infinity,
  );
  return (
    !knewOldServer.has(pid) &&
    !onServer.some(
      (call) => knewOldServer.has(call.pid) && call.askedAt > startedAt && answerOf(call) < arrival,
    )
  );
}

/** Whether a restart lets `holder`, whose grant it lost, be inside together with `newcomer`. */
export function mayOverlap(history: History, name: string, holder: Tenure, newcomer: Tenure): boolean {
  return restartsOf(history, name).some((fault) => {
    const { killedAt, startedAt } = fault.restart;
    const { deadline, wasOutOfReach } = noticeOf(history, fault, holder.pid);
    // The old server's reply may have been held up on its way.
    const mayBeOldGrant =
      holder.askedAt < startedAt && (wasOutOfReach || holder.enteredAt < startedAt + SLACK);
    if (!mayBeOldGrant || holder.trustedUntil > deadline || newcomer.enteredAt < killedAt) return false;
    const isAfterPause = newcomer.enteredAt > killedAt + GRANT_PAUSE - SLACK;
    return (wasOutOfReach && isAfterPause) || arrivedFirst(history, fault.restart, newcomer.pid);
  });
}
