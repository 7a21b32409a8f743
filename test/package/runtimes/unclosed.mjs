// Leaves a client in one state, and says if the process is still alive a while after its input has ended.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Cluster } from 'ioredis';
import { createClient } from 'latchwork';

const [state, name, address] = process.argv.slice(2);
const { cluster, ...options } = JSON.parse(address);
const redis = cluster ? new Cluster(cluster, { lazyConnect: true }) : options;
const [client, rival] = [1, 2].map(() => createClient({ redis, outageTimeout: '1m' }));
const [lock, election] = [client.getLock(name), client.getLeaderElection(name)];
const occupy = () => rival.detach(() => rival.getFencedLock(name).lock({ leaseTime: '1m' }));

/** Each may give a last step, which is taken once the input has ended. */
const STATES = {
  idle: async () => {
    await occupy();
    await lock.tryLock({ waitTime: 100 });
  },
  'fixed lease': () => lock.lock({ leaseTime: '1m' }),
  'renewed hold': () => lock.lock(),
  waiter: () => occupy().then(() => void lock.lock()),
  campaign: () => occupy().then(() => void election.lead(() => {})),
  watch: async () => {
    const leaders = election.watch()[Symbol.asyncIterator]();
    await leaders.next();
    void leaders.next();
  },
  call: () => () => lock.isLocked(),
  release: () => lock.lock().then((hold) => () => hold.unlock()),
};

const lastStep = await STATES[state]();
console.log('ready');
await once(process.stdin.resume(), 'end');
if (typeof lastStep === 'function') void lastStep();
// Long enough for the background checks of a hold to begin.
await sleep(1300);
setTimeout(() => {
  console.log('alive');
  process.exit();
}, 2000).unref();
