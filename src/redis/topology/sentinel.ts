import type { RedisOptions } from 'ioredis';
import { noop } from '../../util/noop.js';
import { now, sleep } from '../../util/time.js';
import type { Connection } from '../connection/connection.js';
import type { Dialer } from '../connection/dialer.js';
import { firstAnswer, type Pause } from '../faults.js';
import { fieldsOf } from '../replies.js';
import { highest, isDown, objectionTo, type Opinion, upToDate } from './sentinel-opinions.js';
import { addressOf, endpointOf, identityOf, type ReplicaLoss, type Topology } from './topology.js';

/** How long a round of questions waits for the rest once one sentinel has answered. */
const STRAGGLER_WAIT = 250;
const RESUBSCRIBE_BACKOFF = { minTimeout: 250, maxTimeout: 1000 };
/** An older epoch is ignored, unless no newer one has been heard for this long: then Sentinel was set up anew. */
const EPOCH_MEMORY = 10_000;

/** Follows the primary that Sentinel names, and hears of a failover as it happens. */
export class Sentinels implements Topology {
  readonly identity: string;
  readonly clustered = false;
  /** A replica that is only out of the primary's reach can still be promoted at any time. */
  readonly confirmationTtl = 2000;
  onChange: () => void = noop;
  private primary: string | undefined;
  private replicaCount = 0;
  private epoch = { value: 0, heardAt: 0 };
  private readonly sentinels = new Map<string, RedisOptions>();
  /** For each sentinel, the connection that listens for its failovers. */
  private readonly listeners = new Map<string, Connection>();

  constructor(
    private readonly options: RedisOptions & { name: string },
    private readonly dialer: Dialer,
  ) {
    for (const { host = '127.0.0.1', port = 26379 } of options.sentinels!) this.add({ host, port });
    this.identity = `${options.name}@${identityOf([...this.sentinels.values()])}`;
  }

  primaryOf(): string | undefined {
    return this.primary;
  }

  primaries(): Map<string, number> {
    return new Map(this.primary ? [[this.primary, 0]] : []);
  }

  optionsFor(address: string): RedisOptions {
    const { natMap, tls, enableTLSForSentinelMode } = this.options;
    return {
      ...this.options,
      ...endpointOf(address, natMap),
      sentinels: undefined,
      tls: enableTLSForSentinelMode ? tls : undefined,
    };
  }

  async refresh(): Promise<void> {
    const current = upToDate(await this.poll());
    const epoch = highest(current, 'config-epoch');
    const { primary } = current[0]!;
    for (const [address, options] of this.sentinels) {
      if (!this.listeners.has(address))
        void this.dialer.retry(() => this.listen(address, options), RESUBSCRIBE_BACKOFF);
    }
    if (epoch < this.epoch.value && now() - this.epoch.heardAt < EPOCH_MEMORY) return;
    this.epoch = { value: epoch, heardAt: now() };
    if (primary === this.primary) return;
    this.primary = primary;
    this.onChange();
  }

  replicaCountOf(): number {
    return this.replicaCount;
  }

  async confirmPrimary(loss: ReplicaLoss): Promise<Pause | undefined> {
    return objectionTo(loss, await this.poll(), this.options.name);
  }

  /** A connection that only listens would never notice a half-open socket. An unanswered PING ends it. */
  probe(): void {
    for (const listener of this.listeners.values())
      listener.ready.then(() => listener.send('ping', [])).catch(noop);
  }

  private add(endpoint: { host: string; port: number }): void {
    const { sentinelUsername: username, sentinelPassword: password, sentinelTLS: tls, family } = this.options;
    this.sentinels.set(addressOf(endpoint), { ...endpoint, username, password, tls, family });
  }

  /** At least one opinion, or the reason why there is none. */
  private async poll(): Promise<Opinion[]> {
    const opinions = new Map<string, Opinion>();
    const asked = new Set<string>();
    const askTheRest = (): Promise<void>[] =>
      [...this.sentinels]
        .filter(([address]) => !asked.has(address) && asked.add(address))
        .map(async ([address, options]) => {
          opinions.set(
            address,
            await this.dialer.withConnection(options, (sentinel) => this.ask(sentinel, address)),
          );
        });
    const questions = askTheRest();
    await firstAnswer(questions);
    await Promise.race([
      Promise.allSettled([...questions, ...askTheRest()]),
      sleep(STRAGGLER_WAIT, { ref: false }),
    ]);
    const answers = [...opinions.values()];
    this.replicaCount = highest(upToDate(answers), 'num-slaves');
    return answers;
  }

  private async ask(sentinel: Connection, address: string): Promise<Opinion> {
    const { name, natMap, updateSentinels } = this.options;
    // The state comes first, so that an epoch is never newer than the address beside it.
    const [stateReply, [host, port], peers, replicas, id] = await Promise.all([
      sentinel.send<string[]>('sentinel', ['master', name]),
      sentinel.send<string[]>('sentinel', ['get-master-addr-by-name', name]),
      sentinel.send<string[][]>('sentinel', ['sentinels', name]),
      sentinel.send<string[][]>('sentinel', ['replicas', name]),
      // One sentinel may be known under two addresses, and must not vote twice.
      sentinel.send<string>('sentinel', ['myid']).catch(() => address),
    ]);
    for (const peer of updateSentinels ? peers.map(fieldsOf) : []) {
      if (peer.get('flags')!.includes('disconnected')) continue;
      try {
        this.add(endpointOf(`${peer.get('ip')}:${peer.get('port')}`, natMap));
      } catch {
        // A peer that natMap fails for is out of reach, which must not cost us this sentinel's answer.
      }
    }
    return {
      primary: `${host}:${port}`,
      sentinelId: id,
      state: fieldsOf(stateReply),
      replicasUp: replicas.filter((replica) => !isDown(fieldsOf(replica))).length,
    };
  }

  /** Lasts as long as one connection, and rejects with the fault that ended it. */
  private async listen(address: string, options: RedisOptions): Promise<never> {
    const reconnecting = this.listeners.has(address);
    const listener = this.dialer.dial(options);
    this.listeners.set(address, listener);
    listener.onMessage((_channel, message) => {
      if (message.startsWith(`${this.options.name} `)) this.refresh().catch(noop);
    });
    listener.ready
      .then(() => listener.send('subscribe', ['+switch-master']))
      // A failover may have happened while nobody listened.
      .then(() => (reconnecting ? this.refresh() : undefined))
      .catch(noop);
    await listener.ended;
    throw listener.fault!;
  }
}
