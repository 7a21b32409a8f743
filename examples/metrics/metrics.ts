import type { Client } from 'latchwork';
import { Counter, Histogram, Registry } from 'prom-client';

/** Labelled by kind only: names often hold ids, and each label value costs a time series. */
export function lockMetrics(client: Client): Registry {
  const registry = new Registry();
  const registers = [registry];
  const waits = new Histogram({
    name: 'latchwork_wait_seconds',
    help: 'Time from asking for a lock to getting it or giving up',
    labelNames: ['kind', 'outcome'],
    registers,
  });
  const holds = new Histogram({
    name: 'latchwork_hold_seconds',
    help: 'Time from getting a lock to releasing it',
    labelNames: ['kind'],
    registers,
  });
  const losses = new Counter({
    name: 'latchwork_lost_total',
    help: 'Holds that ended without a release',
    labelNames: ['kind'],
    registers,
  });

  client.on('acquired', ({ kind, waitTime }) =>
    waits.observe({ kind, outcome: 'acquired' }, waitTime / 1000),
  );
  client.on('timeout', ({ kind, waitTime }) => waits.observe({ kind, outcome: 'timeout' }, waitTime / 1000));
  client.on('released', ({ kind, holdTime }) => holds.observe({ kind }, holdTime / 1000));
  client.on('lost', ({ kind }) => losses.inc({ kind }));
  return registry;
}
