// How each side takes and gives back each primitive, behind one interface.
import { type Client, LockTimeoutError } from 'latchwork';
import { deferred } from '../../support/helpers.js';
import type { JavaClient, JavaObject } from './jvm.js';
import { REDISSON_VERSION } from './redisson-version.js';

export interface Grant {
  release(): Promise<unknown>;
  token?: number;
  /** Only Node's leased grants have one. */
  signal?: AbortSignal;
}

/** One owner: a Java thread or a Node flow. */
export interface Party {
  acquire(): Promise<Grant>;
  tryAcquire(): Promise<Grant | null>;
}

export interface Primitive {
  node(client: Client, name: string): Party;
  /** Redisson has no watchdog for permits, so they take `lease`. */
  java(client: JavaClient, name: string, lease: number): Party;
  /** The same object in Java, for calls that `Party` lacks. */
  javaObject(client: JavaClient, name: string): JavaObject;
}

type NodeLock = Pick<ReturnType<Client['getLock']>, 'lock' | 'tryLock'>;
type NodeHold = Awaited<ReturnType<NodeLock['lock']>> & { token?: number };

export const MILLISECONDS = 'MILLISECONDS';

export const membersOf = (name: string): string[] => [`${name}-a`, `${name}-b`];

/** Redisson 3 has no non-reentrant locks, so ours meet its reentrant ones. */
const nonReentrant = (kind: string): string =>
  REDISSON_VERSION.startsWith('3.') ? kind : `NonReentrant${kind}`;

function lock(
  javaKind: string,
  open: (client: Client, name: string) => NodeLock,
  namesOf = (name: string): string[] => [name],
): Primitive {
  const javaObject: Primitive['javaObject'] = (client, name) => client.open(javaKind, ...namesOf(name));
  const grantOf = (hold: NodeHold): Grant => ({
    release: () => hold.unlock(),
    token: hold.token,
    signal: hold.signal,
  });
  return {
    javaObject,
    node: (client, name) => ({
      acquire: async () => grantOf(await open(client, name).lock()),
      async tryAcquire() {
        const hold = await open(client, name).tryLock();
        return hold && grantOf(hold);
      },
    }),
    java(client, name) {
      const object = javaObject(client, name);
      const release = () => object.unlock!();
      const take = javaKind === 'FencedLock' ? object.lockAndGetToken! : object.lock!;
      return {
        acquire: async () => ({ release, token: (await take<number | null>()) ?? undefined }),
        tryAcquire: async () => ((await object.tryLock!()) ? { release } : null),
      };
    },
  };
}

function unowned(semaphore: Record<string, () => Promise<unknown>>): Party {
  const grant = { release: () => semaphore.release!() };
  return {
    acquire: () => semaphore.acquire!().then(() => grant),
    tryAcquire: async () => ((await semaphore.tryAcquire!()) ? grant : null),
  };
}

const semaphore: Primitive = {
  javaObject: (client, name) => client.open('Semaphore', name),
  java: (client, name) => unowned(semaphore.javaObject(client, name)),
  node: (client, name) => unowned(client.getSemaphore(name) as never),
};

const leasedSemaphore: Primitive = {
  ...semaphore,
  node(client, name) {
    function enter(options: { waitTime?: number }): Promise<Grant> {
      const entered = deferred<Grant>();
      const left = deferred();
      const finished: Promise<void> = client.getSemaphore(name).withPermit(options, ({ signal }) => {
        entered.resolve({ signal, release: () => (left.resolve(), finished) });
        return left.promise;
      });
      finished.catch(entered.reject);
      return entered.promise;
    }
    return {
      acquire: () => enter({}),
      tryAcquire: () =>
        enter({ waitTime: 0 }).catch((error) =>
          error instanceof LockTimeoutError ? null : Promise.reject(error),
        ),
    };
  },
};

const permit: Primitive = {
  javaObject: (client, name) => client.open('PermitExpirableSemaphore', name),
  node(client, name) {
    const permits = client.getPermitExpirableSemaphore(name);
    return { acquire: () => permits.acquire(), tryAcquire: () => permits.tryAcquire() };
  },
  java(client, name, lease) {
    const object = permit.javaObject(client, name);
    const grantOf = (id: unknown): Grant => ({ release: () => object.release!(id) });
    return {
      acquire: async () => grantOf(await object.acquire!(lease, MILLISECONDS)),
      async tryAcquire() {
        const id = await object.tryAcquire!(0, lease, MILLISECONDS);
        return id ? grantOf(id) : null;
      },
    };
  },
};

const LOCKS = {
  lock: lock('Lock', (client, name) => client.getLock(name)),
  'non-reentrant lock': lock(nonReentrant('Lock'), (client, name) =>
    client.getLock(name, { reentrant: false }),
  ),
  'fair lock': lock('FairLock', (client, name) => client.getFairLock(name)),
  'non-reentrant fair lock': lock(nonReentrant('FairLock'), (client, name) =>
    client.getFairLock(name, { reentrant: false }),
  ),
  'fenced lock': lock('FencedLock', (client, name) => client.getFencedLock(name)),
  'write lock': lock('WriteLock', (client, name) => client.getReadWriteLock(name).writeLock()),
  'read lock': lock('ReadLock', (client, name) => client.getReadWriteLock(name).readLock()),
  'multi-lock': lock('MultiLock', (client, name) => client.getMultiLock(...membersOf(name)), membersOf),
};

const SEMAPHORES = { semaphore, 'leased semaphore': leasedSemaphore, 'expirable semaphore': permit };

export const PRIMITIVES = { ...LOCKS, ...SEMAPHORES };

export type Kind = keyof typeof PRIMITIVES;

export const KINDS = Object.keys(PRIMITIVES) as Kind[];
export const LOCK_KINDS = Object.keys(LOCKS) as Kind[];
export const SEMAPHORE_KINDS = Object.keys(SEMAPHORES) as Kind[];

/** Whom a holder of `kind` keeps out. */
export const rivalOf = (kind: Kind): Kind => (kind === 'read lock' ? 'write lock' : kind);
