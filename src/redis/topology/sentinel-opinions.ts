import { Pause } from '../faults.js';
import type { ReplicaLoss } from './topology.js';

/** A sentinel pings the primary every second. */
const RECENT_PING = 2000;
/** Long enough to notice a silent replica, and for each sentinel to ping the primary after that. */
const PAUSE = 5000;

/** What one sentinel says about the primary. */
export interface Opinion {
  readonly sentinelId: string;
  /** Where it sends clients. During a failover that it leads, `state` is still about the old primary. */
  readonly primary: string;
  /** Its reply to SENTINEL MASTER. */
  readonly state: Map<string, string>;
  /** How many replicas it can reach, and so could promote. */
  readonly replicasUp: number;
}

export function isDown(state: Map<string, string>): boolean {
  return state.get('flags')!.includes('_down');
}

export function highest(opinions: Opinion[], field: string): number {
  return Math.max(...opinions.map(({ state }) => Number(state.get(field))));
}

/** Leaves out the sentinels that have not heard of the last failover. */
export function upToDate(opinions: Opinion[]): Opinion[] {
  const epoch = highest(opinions, 'config-epoch');
  return opinions.filter(({ state }) => Number(state.get('config-epoch')) === epoch);
}

/** Undefined if so many sentinels keep reaching the primary that the rest could not elect another. */
export function objectionTo(loss: ReplicaLoss, opinions: Opinion[], name: string): Pause | undefined {
  const { address, acknowledging, mostSeen, lostFor } = loss;
  const current = upToDate(opinions);
  const watching = current.filter(({ state }) => `${state.get('ip')}:${state.get('port')}` === address);
  // While a replica is being promoted, only the sentinel that leads the failover knows.
  const replacing = watching.some(({ state }) => state.get('flags')!.includes('failover_in_progress'));
  if (replacing || current.some(({ primary }) => primary !== address)) {
    return new Pause('Sentinel is replacing the primary', PAUSE);
  }
  if (mostSeen === 0 && highest(current, 'num-slaves') === 0) return undefined;

  const reaching = watching.filter(({ state, replicasUp }) => {
    // What cut off a working replica may have cut off this sentinel too, so its ping must be later than the loss.
    const limit =
      Math.max(mostSeen, replicasUp) > acknowledging ? Math.min(lostFor, RECENT_PING) : RECENT_PING;
    return !isDown(state) && Number(state.get('last-ok-ping-reply')) < limit;
  });
  const witnesses = new Set(reaching.map(({ sentinelId }) => sentinelId)).size;
  const total = 1 + highest(opinions, 'num-other-sentinels');
  const quorum = Math.min(...opinions.map(({ state }) => Number(state.get('quorum'))));
  if (total - witnesses < Math.max(quorum, Math.floor(total / 2) + 1)) return undefined;
  return new Pause(
    `a replica does not answer, and only ${witnesses} of the ${total} sentinels on record confirm the primary, ` +
      'so the rest may have replaced it. Bring them back or, if they are gone for good, ' +
      `run SENTINEL RESET ${name} on each that remains`,
    PAUSE,
  );
}
