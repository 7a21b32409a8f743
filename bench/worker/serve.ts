// A worker's main loop: answers the harness's requests until its input ends.
import { createInterface } from 'node:readline';
import { inspect } from 'node:util';
import type { Figures } from '../metrics.js';
import type { Endpoint, Job, Probe, Reply, Request } from '../protocol.js';
import { connectAll } from '../redis.js';
import type { Connect } from './library.js';
import { Round } from './round.js';

export async function serve(
  connect: Connect,
  runProbe?: (probe: Probe, endpoint: Endpoint) => Promise<Figures>,
): Promise<never> {
  const connections = new Map<string, unknown>();
  let round: Round | undefined;

  /** Connections outlive rounds, so that no round pays for opening them. */
  function kept<T>(key: unknown[], open: () => T): T {
    const id = JSON.stringify(key);
    if (!connections.has(id)) connections.set(id, open());
    return connections.get(id) as T;
  }

  function prepare(job: Job): Promise<void> {
    const clients = Array.from({ length: job.clients }, (_, index) =>
      kept([job.endpoint, job.concurrent, index], () => connect(job)),
    );
    const [data] = kept([job.endpoint], () => connectAll(job.endpoint));
    round = new Round(job, clients, data);
    return round.setUp();
  }

  async function answer(request: Request): Promise<unknown> {
    if (request.op === 'probe') return runProbe?.(request.probe, request.endpoint);
    return request.op === 'prepare' ? prepare(request.job) : round?.run();
  }

  for await (const line of createInterface(process.stdin)) {
    const reply: Reply = await answer(JSON.parse(line) as Request).then(
      (result) => ({ result }),
      (error: unknown) => ({ error: inspect(error) }),
    );
    console.log(JSON.stringify(reply));
  }
  process.exit();
}
