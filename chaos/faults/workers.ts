// The faults of one worker and of its network.
import { setTimeout as sleep } from 'node:timers/promises';
import type { FaultProxy } from '../../dev/proxy.js';
import type { Worker } from '../fleet.js';
import type { Random } from '../random.js';
import { type FaultKinds, OUTAGE, SILENT_SOCKET } from './kind.js';

const isScript = (request: string): boolean => /\r\neval(sha)?\r\n/i.test(request);

/** Disturbs every proxy of a worker for up to `longest` ms. */
function onNetwork(longest: number, disturb: (proxy: FaultProxy, random: Random) => void) {
  return async ({ proxies }: Worker, random: Random): Promise<void> => {
    for (const proxy of proxies) disturb(proxy, random);
    await sleep(random.between(100, longest));
    for (const proxy of proxies) proxy.heal();
  };
}

/** Sets a trap for the next script on every proxy of a worker, for half a second. */
function onNextScript(
  setTrap: (proxy: FaultProxy, match: typeof isScript, random: Random) => Promise<unknown>,
) {
  return async ({ proxies }: Worker, random: Random): Promise<void> => {
    let isArmed = true;
    for (const proxy of proxies) void setTrap(proxy, (request) => isArmed && isScript(request), random);
    await sleep(500);
    isArmed = false;
  };
}

export const WORKER_FAULTS: FaultKinds<Worker> = {
  'lost-reply': { inject: onNextScript((proxy, match) => proxy.dropReply(match)) },
  'late-request': {
    inject: onNextScript(async (proxy, match, random) => {
      const lateness = random.between(50, 1500);
      const request = proxy.holdRequest(match, { disconnect: true });
      await request.caught;
      await sleep(lateness);
      await request.deliver();
    }),
  },
  delay: {
    inject: onNetwork(2500, (proxy, random) =>
      proxy.delay({ requests: random.between(0, 100), replies: random.between(0, 150) }),
    ),
  },
  'black-hole': { ...OUTAGE, inject: onNetwork(4000, (proxy) => proxy.blackHole()) },
  cut: { ...OUTAGE, inject: onNetwork(2000, (proxy) => proxy.cut()) },
  'half-open': {
    ...OUTAGE,
    ...SILENT_SOCKET,
    inject: onNetwork(4000, (proxy, random) => random.percent(30) && proxy.strand()),
  },
  pause: {
    ...OUTAGE,
    async inject({ process }, random) {
      process.pause();
      await sleep(random.between(100, 4000));
      process.resume();
    },
  },
  kill: { inject: (worker) => worker.replace() },
};
