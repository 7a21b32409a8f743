// A process that runs on one build of the library and does what its parent asks.
import { RejectDuplicates, createClient } from 'latchwork';
import { toRedisOption } from '../../dev/topologies/address.js';

const { address, voterUrls } = JSON.parse(process.argv[2]!);
const connect = (redis) => createClient({ redis }).on('lost', () => {});
const client = connect(toRedisOption(address));
const voters = voterUrls.map(connect);

class Orders {
  @RejectDuplicates({ client, name: (name) => name })
  async submit(_name: string, work) {
    return work({});
  }

  @RejectDuplicates({ client, name: (name) => name, within: '1m' })
  async submitOnce(name: string) {
    return name;
  }
}
const orders = new Orders();

const lock = (get) => (name, options, work) => get(name).withLock(options, work);

/** Each takes an object, runs `work` and gives the object back. */
const SECTIONS = {
  lock: lock((name) => client.getLock(name)),
  fair: lock((name) => client.getFairLock(name)),
  fenced: lock((name) => client.getFencedLock(name)),
  read: lock((name) => client.getReadWriteLock(name).readLock()),
  write: lock((name) => client.getReadWriteLock(name).writeLock()),
  multi: lock((name) => client.getMultiLock(name, `${name}:other`)),
  red: lock((name) => client.getRedLock(...voters.map((voter) => voter.getLock(name)))),
  leased: (name, options, work) => client.getSemaphore(name, { permits: 1 }).withPermit(options, work),
  expirable: (name, options, work) =>
    client.getPermitExpirableSemaphore(name, { permits: 1 }).withPermit(options, work),
  async counted(name, options, work) {
    const semaphore = client.getSemaphore(name, { permits: 1 });
    await semaphore.acquire(1, options);
    await work({});
    await semaphore.release();
  },
  runOnce: (name, options, work) => client.runOnce(name, options, work),
  lead: (name, _options, work) => client.getLeaderElection(name).lead(work),
  submit: (name, _options, work) => orders.submit(name, work),
};

const inside = new Map<string, () => Promise<unknown>>();

const REQUESTS = {
  /** Answers from inside the section, or with the section's result if it was skipped. */
  enter: (kind, name, options = {}) =>
    new Promise((resolve, reject) => {
      const section = SECTIONS[kind](name, options, ({ token }) => {
        resolve({ entered: true, token });
        return new Promise<void>((end) => inside.set(name, () => (end(), section)));
      });
      section.then(resolve, reject);
    }),
  leave: async (name) => void (await inside.get(name)!()),
  runOnce: async (name, options) => (await client.runOnce(name, options, () => {})).ran,
  submitOnce: (name) => orders.submitOnce(name),
  inspect: (name) => client.inspect(name),
  leader: (name) => client.getLeaderElection(name).leader(),
  forceUnlock: (name) => client.forceUnlock(name),
  latch: (name, method, ...args) => client.getCountDownLatch(name)[method](...args),
  semaphore: (name, options, method, ...args) => client.getSemaphore(name, options)[method](...args),
  expirable: (name, options, method, ...args) =>
    client.getPermitExpirableSemaphore(name, options)[method](...args),
  takePermit: async (name) =>
    (await client.getPermitExpirableSemaphore(name).acquire({ leaseTime: '1m' })).id,
};

process.on('message', async ({ id, request, args }) => {
  try {
    process.send!({ id, result: await REQUESTS[request](...args) });
  } catch (error) {
    process.send!({ id, error: { message: error.message, code: error.code } });
  }
});
