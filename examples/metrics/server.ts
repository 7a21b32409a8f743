import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { LockLostError } from 'latchwork';
import { client, serve } from '../app.js';
import { lockMetrics } from './metrics.js';

const registry = lockMetrics(client);
const lock = client.getLock('lock:report');

serve(async ({ url }) => {
  if (url === '/metrics') return { status: 200, body: await registry.metrics() };
  try {
    if (url === '/hang') await lock.withLock({ leaseTime: '500ms' }, ({ signal }) => once(signal, 'abort'));
    else await lock.withLock(() => sleep(20));
    return { status: 200 };
  } catch (error) {
    if (error instanceof LockLostError) return { status: 504 };
    throw error;
  }
});
