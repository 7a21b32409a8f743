import { hostname } from 'node:os';
import type { Grant } from '../../leases/grant.js';
import type { Store } from '../../redis/store.js';
import { Alarm } from '../../util/alarms.js';
import { now, setImmediate } from '../../util/time.js';
import type { WaitObserver } from '../../waiting/coordinator.js';
import type { LeasedPrimitive } from '../../waiting/primitive.js';
import type { Services } from '../../waiting/services.js';
import type { Waiter } from '../../waiting/waiter.js';
import { DeadlockDetector } from './deadlocks.js';
import { dependenciesOn, type LocalDependency, waitIdOf } from './dependencies.js';
import { RecordWriter, Snapshot } from './record-writer.js';
import { type Dependency, type HoldEntry, holdField, type WaitsEntry, waitsField } from './record.js';

const INTERVAL = 500;
/** A shorter hold or wait costs Redis nothing. */
const MIN_AGE = 800;
/** Of holds, and of names that are waited for. */
const MAX_ENTRIES = 2000;
const MAX_WAITERS_PER_NAME = 100;

/** Each client's long waits by callers that hold something. That hold may be another client's. */
const holdersWaiting = new Map<Monitor, Waiter[]>();

/** Tells other processes of a client's long holds and waits, and looks for deadlocks. It runs while there are any. */
export class Monitor extends Alarm implements WaitObserver {
  private readonly writers = new Map<Store, RecordWriter>();
  private readonly detector: DeadlockDetector;

  constructor(private readonly services: Pick<Services, 'store' | 'alarms' | 'grants' | 'coordinator'>) {
    super();
    this.detector = new DeadlockDetector(services.grants.reporter);
  }

  start(): void {
    if (this.position < 0) this.services.alarms.set(this, now() + INTERVAL);
  }

  onHolderWaiting(waiter: Waiter): void {
    // Who awaits the call is known only when the pending promise callbacks have run.
    if (!waiter.terms.reentrant) setImmediate(() => this.detector.checkOwnLock(waiter));
  }

  ring(): void {
    const { grants, coordinator, store } = this.services;
    const snapshots = new Map([...this.writers.keys()].map((each) => [each, new Snapshot()]));
    const snapshotOn = (server: Store): Snapshot =>
      snapshots.get(server) ?? snapshots.set(server, new Snapshot()).get(server)!;
    const startedBy = now() - MIN_AGE;
    const waiters = coordinator.allWaiters();
    const longWaiters = waiters.filter(({ startedAt }) => startedAt <= startedBy);
    const holders = longWaiters.filter(({ isHolder }) => isHolder).slice(0, MAX_ENTRIES);
    if (holders.length > 0) holdersWaiting.set(this, holders);
    else holdersWaiting.delete(this);

    this.describeHolds(startedBy, snapshotOn);
    describeWaits(longWaiters, snapshotOn);
    for (const [server, snapshot] of snapshots) {
      const writer = this.writers.get(server) ?? new RecordWriter(server, store.ids.ownerTag);
      if (writer.update(snapshot)) this.writers.set(server, writer);
      else this.writers.delete(server);
    }
    this.detector.check(holders);
    if (waiters.length + this.writers.size > 0 || !grants.isEmpty) this.start();
  }

  private describeHolds(startedBy: number, snapshotOn: (server: Store) => Snapshot): void {
    const { grants } = this.services;
    const waiting = new Map<Grant, LocalDependency[]>();
    for (const waiter of [...holdersWaiting.values()].flat()) {
      for (const each of waiter.queue ? dependenciesOn(waiter) : []) {
        if (each.grant.host === grants) waiting.set(each.grant, [...(waiting.get(each.grant) ?? []), each]);
      }
    }
    const described = new Set(waiting.keys());
    for (const grant of grants.all()) {
      if (described.size >= MAX_ENTRIES) break;
      if (grant.holds[0]!.acquiredAt <= startedBy) described.add(grant);
    }
    for (const grant of described) {
      const { label, acquiredAt } = grant.holds[0]!;
      for (const { store } of (grant.primitive as LeasedPrimitive).servers) {
        const waitsFor = waiting.get(grant)?.flatMap((each) => dependenciesAt(store, each));
        const entry: HoldEntry = { label, since: Math.round(acquiredAt), waitsFor };
        const snapshot = snapshotOn(store);
        snapshot.fields.set(holdField(grant.owner), JSON.stringify(entry));
        snapshot.hasDependencies ||= waitsFor !== undefined;
      }
    }
  }
}

/** A reader of one server cannot follow a wait to another. */
function dependenciesAt(server: Store, { waiter, endless }: LocalDependency): Dependency[] {
  return waiter.target.servers
    .filter(({ store }) => store.transport.serverId === server.transport.serverId)
    .map(({ key, name }) => ({ id: waitIdOf(waiter), key, name, endless }));
}

function describeWaits(waiters: Waiter[], snapshotOn: (server: Store) => Snapshot): void {
  const entries = new Map<Store, Map<string, WaitsEntry['waiters']>>();
  for (const { target, terms, startedAt } of waiters) {
    for (const { store, key } of target.servers) {
      const byKey = entries.get(store) ?? entries.set(store, new Map()).get(store)!;
      if (!byKey.has(key) && byKey.size < MAX_ENTRIES) byKey.set(key, []);
      const listed = byKey.get(key);
      if (listed && listed.length < MAX_WAITERS_PER_NAME) {
        listed.push({ label: terms.label, since: Math.round(startedAt) });
      }
    }
  }
  for (const [store, byKey] of entries) {
    const { fields, awaitedKeys } = snapshotOn(store);
    const host = hostname();
    for (const [key, listed] of byKey) {
      const entry: WaitsEntry = { host, pid: process.pid, waiters: listed };
      fields.set(waitsField(key), JSON.stringify(entry));
      awaitedKeys.add(key);
    }
  }
}
