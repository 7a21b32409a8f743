// A child process that takes what it is told to, and holds it until it is killed.
import { createClient } from 'latchwork';
import { type Address, toRedisOption } from '../../../dev/topologies/address.js';
import { type Kind, PRIMITIVES } from './primitives.js';

export interface HolderPlan {
  address: Address;
  lease: number;
  targets: { kind: Kind; name: string }[];
}

const { address, lease, targets } = JSON.parse(process.argv[2]!) as HolderPlan;
const client = createClient({ redis: toRedisOption(address), watchdogTimeout: lease });

await Promise.all(targets.map(({ kind, name }) => PRIMITIVES[kind].node(client, name).acquire()));
process.on('message', () => {});
process.send!('holding');
