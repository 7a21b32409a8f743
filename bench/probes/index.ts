// Measurements of Latchwork alone: what it costs at rest and at scale.
import type { Redis } from 'ioredis';
import type { Figures } from '../metrics.js';
import type { Endpoint, Probe } from '../protocol.js';
import { connectAll } from '../redis.js';
import { probeAwaits } from './awaits.js';
import { probeBranches } from './branches.js';
import { openClients } from './clients.js';
import { probeHeld } from './held.js';
import { probeSoak } from './soak.js';
import type { Bench } from './tools.js';
import { probeIdleWaiters, probeWaiters } from './waiters.js';

export function runProbe(probe: Probe, endpoint: Endpoint): Promise<Figures> {
  const bench: Bench = {
    client: openClients(endpoint)[0],
    rival: openClients(endpoint)[0],
    redis: connectAll(endpoint)[0] as Redis,
  };
  switch (probe.kind) {
    case 'idleWaiters':
      return probeIdleWaiters(bench, probe.waiters);
    case 'held':
      return probeHeld(bench, probe.locks);
    case 'waiters':
      return probeWaiters(bench, probe.waiters, probe.names);
    case 'soak':
      return probeSoak(bench, probe.cycles, probe.flows);
    case 'branches':
      return probeBranches(bench, probe.branches);
    case 'awaits':
      return probeAwaits(bench);
  }
}
