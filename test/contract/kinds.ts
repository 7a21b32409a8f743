// Every lock-like primitive, seen as a mutex. Child processes load this too, so it must not import vitest.
import { Cluster, type RedisOptions } from 'ioredis';
import { LockTimeoutError } from 'latchwork';
import type { Client } from '../support/fixtures.js';
import { deferred } from '../support/helpers.js';

/** Plain JSON, so that a child process can be given it. */
export type Address = string | RedisOptions | { cluster: { host: string; port: number }[] };

export const isCluster = (address: Address) => typeof address === 'object' && 'cluster' in address;

export const redisOption = (address: Address) =>
  isCluster(address) ? new Cluster(address.cluster, { lazyConnect: true }) : address;

export type Lock = ReturnType<Client['getLock']>;
type Make = (clients: Client[], name: string, options?: { reentrant?: boolean }) => Lock;

export interface Kind {
  factory: string;
  make: Make;
  /** What excludes it, where that is not another of its kind. */
  rival?: Make;
  /** Has no owner, and so only `lock`, `tryLock` and `withLock`. */
  ownerless?: boolean;
  servers?: number;
  /** The hashes that it keeps on each server. */
  hashes?: (name: string) => string[];
}

const members = (name: string) => [`${name}-a`, `${name}-b`];
const write: Make = ([client], name, options) => client.getReadWriteLock(name, options).writeLock();

/** Only `withPermit` takes a leased permit from a plain semaphore, so a hold is a callback left running. */
function semaphoreAsMutex(semaphore) {
  const lock = (options = {}) =>
    new Promise((resolve, reject) => {
      const done = deferred();
      const finished = semaphore.withPermit(options, (permit) => {
        let unlocked = false;
        const unlock = async () => {
          if (unlocked) return;
          unlocked = true;
          done.resolve();
          await finished;
        };
        resolve({ ...permitAsHold(permit), unlock, [Symbol.asyncDispose]: unlock });
        return done.promise;
      });
      finished.catch(reject);
    });
  const tryLock = (options) =>
    lock({ waitTime: 0, ...options }).catch((error) => {
      if (error instanceof LockTimeoutError) return null;
      throw error;
    });
  return { lock, tryLock, withLock: (...args) => semaphore.withPermit(...args) } as Lock;
}

function permitAsHold(permit) {
  return {
    signal: permit.signal,
    extend: (leaseTime) => permit.extend(leaseTime),
    unlock: () => permit.release(),
    [Symbol.asyncDispose]: () => permit[Symbol.asyncDispose](),
  };
}

function permitsAsMutex(semaphore) {
  return {
    lock: (options) => semaphore.acquire(options).then(permitAsHold),
    tryLock: (options) => semaphore.tryAcquire(options).then((permit) => permit && permitAsHold(permit)),
    withLock: (...args) => semaphore.withPermit(...args),
  } as Lock;
}

const definitions = {
  lock: { factory: 'getLock', make: ([client], name, options) => client.getLock(name, options) },
  fair: { factory: 'getFairLock', make: ([client], name, options) => client.getFairLock(name, options) },
  fenced: {
    factory: 'getFencedLock',
    make: ([client], name, options) => client.getFencedLock(name, options),
  },
  write: { factory: 'getReadWriteLock', make: write },
  read: {
    factory: 'getReadWriteLock',
    make: ([client], name, options) => client.getReadWriteLock(name, options).readLock(),
    rival: write,
  },
  multi: {
    factory: 'getMultiLock',
    make: ([client], name, options = {}) => client.getMultiLock(...members(name), options),
    hashes: members,
  },
  red: {
    factory: 'getRedLock',
    make: (clients, name, options = {}) =>
      clients[0].getRedLock(...clients.map((client) => client.getLock(name)), options),
    servers: 3,
  },
  semaphore: {
    factory: 'getSemaphore',
    make: ([client], name) => semaphoreAsMutex(client.getSemaphore(name, { permits: 1 })),
    ownerless: true,
  },
  permit: {
    factory: 'getPermitExpirableSemaphore',
    make: ([client], name) => permitsAsMutex(client.getPermitExpirableSemaphore(name, { permits: 1 })),
    ownerless: true,
  },
} satisfies Record<string, Kind>;

export type KindName = keyof typeof definitions;
export const DEFINITIONS: Record<KindName, Kind> = definitions;
export const KINDS = Object.keys(definitions) as KindName[];
