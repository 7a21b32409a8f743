// A process that works every primitive until it is told to finish, and then has to exit by itself.
import { setTimeout as sleep } from 'node:timers/promises';
import { createClient } from 'latchwork';
import { type Address, toRedisOption } from '../../dev/topologies/address.js';
import { Journal } from '../history.js';
import { SHORTEST_REST } from '../objects.js';
import { Random } from '../random.js';
import { FencedResource } from '../resource.js';
import { Flow } from './flow.js';
import { rush } from './rush.js';
import { KEEPING, NEWER_WORKLOADS, WORKLOADS } from './workloads.js';

export interface WorkerPlan {
  seed: string;
  journal: string;
  address: Address;
  voters: Address[];
  resourceUrl: string;
  /** Absent for the worker on default settings. */
  watchdogTimeout?: number;
  rest: number;
  replicaAck: number | 'auto';
}

const plan = JSON.parse(process.argv[2]!) as WorkerPlan;
const { watchdogTimeout, replicaAck } = plan;
const journal = new Journal(plan.journal);
const resource = new FencedResource(plan.resourceUrl);
const connect = (address: Address, options = {}): ReturnType<typeof createClient> =>
  createClient({ redis: toRedisOption(address), watchdogTimeout, ...options })
    .on('lost', () => {})
    .on('warning', () => {});
const client = connect(plan.address, { replicaAck });
const voters = plan.voters.map((address) => connect(address));

let isFinishing = false;
const tools = { client, voters, resource, isFinishing: (): boolean => isFinishing };
const flowOf = (label: string): Flow => new Flow(new Random(plan.seed).fork(label), journal);

process.on('message', (message) => {
  if (message === 'rush') void rush(tools, flowOf).then(() => process.send!('rushed'));
  else isFinishing = true;
});
process.send!('started');

const workloads = 'singleFlight' in client ? [...WORKLOADS, ...NEWER_WORKLOADS] : WORKLOADS;
await Promise.all(
  (watchdogTimeout === undefined ? KEEPING : workloads).map(async (workload, index) => {
    const flow = flowOf(String(index));
    // Every flow ends on a success, so an exit shows that every primitive works again.
    for (let isOver = false; !isOver;) {
      await sleep(flow.random.between(SHORTEST_REST, plan.rest));
      isOver = (await workload(flow, tools)) && isFinishing;
    }
  }),
);

await Promise.all([client, ...voters].map((each) => each.close()));
resource.close();
journal.close();
process.disconnect();
