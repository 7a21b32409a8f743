// Faults of workers follow one another, as do those of servers, and the two series run side by side.
import { setTimeout as sleep } from 'node:timers/promises';
import { inspect } from 'node:util';
import type { Worker } from '../fleet.js';
import { type Fault, now } from '../history.js';
import type { ChaosOptions } from '../options.js';
import { Random } from '../random.js';
import { type FaultKinds, OUTAGE } from './kind.js';
import { SERVER_FAULTS, type Servers } from './servers.js';
import { WORKER_FAULTS } from './workers.js';

const WORKER_GAP = [100, 1000] as const;
const SERVER_GAP = [1000, 2500] as const;

/** Deals every kind once before any comes again, so that a short run has as many kinds as it can. */
function* dealt<Target>(kinds: FaultKinds<Target>, chosen: string[], seed: string) {
  const deck = chosen.filter((kind) => Object.hasOwn(kinds, kind));
  for (let round = 0, left = [...deck]; deck.length > 0; round++) {
    const random = new Random(seed).fork(round);
    if (left.length === 0) left = [...deck];
    const kind = left.splice(random.between(0, left.length - 1), 1)[0]!;
    const { inject, ...traits } = kinds[kind]!;
    yield { inject, random, traits: { kind, ...traits } };
  }
}

export async function injectFaults(
  options: ChaosOptions,
  servers: Servers,
  workers: Worker[],
): Promise<{ faults: Fault[]; breakdown?: string }> {
  const faults: Fault[] = [];
  const end = now() + options.duration;
  let breakdown: string | undefined;
  const isOver = (): boolean =>
    breakdown !== undefined ||
    now() > end ||
    faults.filter(({ failover }) => failover).length >= options.failovers;

  async function harmWorkers(): Promise<void> {
    for (const { inject, random, traits } of dealt(
      WORKER_FAULTS,
      options.faults,
      `${options.seed}/workers`,
    )) {
      await sleep(random.between(...WORKER_GAP));
      if (isOver()) return;
      const worker = random.pick(workers);
      const [{ pid }, from] = [worker.process, now()];
      await inject(worker, random);
      faults.push({ ...traits, pid, from, to: now() });
    }
  }

  async function harmServers(): Promise<void> {
    const { topology } = servers;
    let primaries = String((await topology.primaries()).map(({ port }) => port));
    /** Sentinel and Cluster may replace a primary unasked, on a busy machine. */
    const wasReplaced = async (): Promise<boolean> => {
      await topology.whole();
      const before = primaries;
      primaries = String((await topology.primaries()).map(({ port }) => port));
      return primaries !== before;
    };
    const kinds: FaultKinds<Servers> = SERVER_FAULTS[options.topology];
    for (const { inject, random, traits } of dealt(kinds, options.faults, `${options.seed}/servers`)) {
      const calmSince = now();
      await sleep(random.between(...SERVER_GAP));
      if (await wasReplaced()) {
        faults.push({ kind: 'unplanned-failover', ...OUTAGE, failover: true, from: calmSince, to: now() });
      }
      if (isOver()) return;
      // Recorded first, so that the history has a fault that could not be mended.
      const fault: Fault = { ...traits, from: now(), to: Number.MAX_SAFE_INTEGER };
      faults.push(fault);
      Object.assign(fault, await inject(servers, random));
      Object.assign(fault, (await wasReplaced()) && { ...OUTAGE, failover: true }, { to: now() });
    }
  }

  const runOutTheClock = async (): Promise<void> => {
    while (!isOver()) await sleep(100);
  };
  await Promise.all(
    [harmWorkers, harmServers, runOutTheClock].map((series) =>
      series().catch((error: unknown) => (breakdown ??= `A fault went wrong: ${inspect(error)}`)),
    ),
  );
  return { faults, breakdown };
}
