// A process that works every primitive until it is told to finish, and then has to exit by itself.
import { setTimeout as sleep } from 'node:timers/promises';
import { createClient } from 'latchwork';
import { type Address, toRedisOption } from '../dev/topologies/address.js';
import { Flow } from './flow.js';
import { Journal } from './history.js';
import { Random } from './random.js';
import { FencedResource } from './resource.js';
import { WORKLOADS } from './workloads.js';

export interface WorkerPlan {
  seed: string;
  journal: string;
  address: Address;
  voters: Address[];
  resourceUrl: string;
  watchdogTimeout: number;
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
process.once('message', () => (isFinishing = true));
process.send!('started');

await Promise.all(
  WORKLOADS.map(async (workload, index) => {
    const flow = new Flow(new Random(plan.seed).fork(index), journal);
    // Every flow ends on a success, so an exit shows that every primitive works again.
    for (let isOver = false; !isOver;) {
      await sleep(flow.random.between(50, 700));
      isOver = (await workload(flow, { client, voters, resource })) && isFinishing;
    }
  }),
);

await Promise.all([client, ...voters].map((each) => each.close()));
resource.close();
journal.close();
process.disconnect();
