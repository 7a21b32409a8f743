import type { Warner } from '../events.js';
import { slotOf } from '../redis/slots.js';
import type { Transport } from '../redis/transport.js';
import { clearInterval, now, setInterval } from '../util/time.js';
import { Subscriptions } from './subscriptions.js';
import { type Listener, Topic } from './topic.js';

/** How long a subscription outlives its last listener, since a busy name is soon waited for again. */
const IDLE_TIME = 100;
const PING_INTERVAL = 2000;

/** A client's subscriptions: one connection for each primary, and one subscription for each channel. */
export class Subscriber {
  private readonly topics = new Map<string, Topic>();
  private readonly groups = new Map<string, Subscriptions>();
  /** A topic is in no group while its primary is unknown, or once Redis has refused it. */
  private readonly groupOf = new Map<Topic, Subscriptions>();
  /** When each topic without listeners lost its last, oldest first. */
  private readonly idleSince = new Map<Topic, number>();
  private shardedWorks: boolean;
  private upkeep: NodeJS.Timeout | undefined;
  private pingedAt = 0;
  private closed = false;

  constructor(
    private readonly transport: Transport,
    private readonly warner: Warner,
  ) {
    this.shardedWorks = transport.clustered;
    transport.onPrimaryChange = () => this.followPrimaries();
  }

  /** The listener is called without a message once the subscription is live, and after any gap in it. */
  listen(channel: string, key: string, listener: Listener, since: number): Topic {
    let topic = this.topics.get(channel);
    if (!topic) {
      topic = new Topic(channel, key);
      this.topics.set(channel, topic);
      this.subscribe(topic);
    }
    this.idleSince.delete(topic);
    topic.listeners.add(listener);
    topic.catchUp(listener, since);
    return topic;
  }

  leave(topic: Topic, listener: Listener): void {
    topic.listeners.delete(listener);
    if (topic.listeners.size === 0) this.idleSince.set(topic, now());
  }

  isSubscribed(channel: string): boolean {
    const topic = this.topics.get(channel);
    return topic !== undefined && this.groupOf.get(topic)?.connected === true;
  }

  close(): void {
    this.closed = true;
    clearInterval(this.upkeep);
  }

  private subscribe(topic: Topic): void {
    if (this.closed) return;
    this.upkeep ??= setInterval(() => this.tidy(), IDLE_TIME).unref();
    const address = this.transport.primaryOf(topic.key);
    if (address === undefined) return;
    // A script can publish a sharded message only in its own slot.
    const sharded = this.shardedWorks && slotOf(topic.channel) === slotOf(topic.key);
    const id = `${address} ${sharded}`;
    let group = this.groups.get(id);
    if (!group) {
      group = new Subscriptions(address, sharded, this.transport, this.warner, (refused) =>
        this.fallBack(refused, sharded),
      );
      this.groups.set(id, group);
    }
    this.groupOf.set(topic, group);
    group.add(topic);
  }

  private unsubscribe(topic: Topic): void {
    this.groupOf.get(topic)?.remove(topic);
    this.groupOf.delete(topic);
  }

  /** From a sharded subscription to a classic one, and from that to polling. */
  private fallBack(topic: Topic, wasSharded: boolean): void {
    this.groupOf.delete(topic);
    if (wasSharded) {
      this.shardedWorks = false;
      return this.subscribe(topic);
    }
    topic.denied = true;
    this.warner.warnOnce({
      code: 'PUBSUB_DENIED',
      message:
        'Redis refuses SUBSCRIBE, so waiters poll and wake late. Unless it is behind a proxy, give this user rights to the channels.',
    });
    topic.deliver();
  }

  private followPrimaries(): void {
    for (const topic of this.topics.values()) {
      if (topic.denied || this.groupOf.get(topic)?.address === this.transport.primaryOf(topic.key)) continue;
      this.unsubscribe(topic);
      this.subscribe(topic);
    }
  }

  private tidy(): void {
    const time = now();
    for (const [topic, since] of this.idleSince) {
      if (time - since < IDLE_TIME) break;
      this.idleSince.delete(topic);
      this.topics.delete(topic.channel);
      this.unsubscribe(topic);
    }
    if (time - this.pingedAt >= PING_INTERVAL) {
      this.pingedAt = time;
      for (const group of this.groups.values()) group.ping();
    }
    if (this.topics.size > 0) return;
    clearInterval(this.upkeep);
    this.upkeep = undefined;
  }
}
