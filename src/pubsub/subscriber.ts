import type { Warner } from '../events.js';
import { slotOf } from '../redis/slots.js';
import type { Transport } from '../redis/transport.js';
import { clearInterval, now, setInterval } from '../util/time.js';
import { Feed, type FeedOwner } from './feed.js';
import { type Listener, Topic } from './topic.js';

/** How often idle topics are dropped and stranded ones subscribed again. */
const UPKEEP_INTERVAL = 100;
const PROBE_INTERVAL = 2000;

/** A client's subscriptions: one connection for each primary, and one subscription for each channel. */
export class Subscriber implements FeedOwner {
  private readonly topics = new Map<string, Topic>();
  private readonly feeds = new Map<string, Feed>();
  /** Kept a moment after the last listener left, since a busy name is soon waited for again. */
  private readonly idle = new Set<Topic>();
  private readonly stranded = new Set<Topic>();
  private shardedWorks: boolean;
  private upkeep: NodeJS.Timeout | undefined;
  private probedAt = 0;
  private closed = false;

  constructor(
    private readonly transport: Transport,
    private readonly warner: Warner,
  ) {
    this.shardedWorks = transport.topology.clustered;
    transport.onPrimaryChange = () => this.followPrimaries();
  }

  /** The listener hears without a message once the subscription is live, and after any gap in it. */
  listen(channel: string, key: string, listener: Listener, since: number): Topic {
    let topic = this.topics.get(channel);
    if (!topic) {
      topic = new Topic(channel, key);
      this.topics.set(channel, topic);
      this.subscribe(topic);
    }
    this.idle.delete(topic);
    topic.listeners.add(listener);
    topic.catchUp(listener, since);
    return topic;
  }

  leave(topic: Topic, listener: Listener): void {
    topic.listeners.delete(listener);
    if (topic.listeners.size > 0) return;
    topic.idleSince = now();
    this.idle.add(topic);
  }

  isSubscribed(channel: string): boolean {
    return this.topics.get(channel)?.feed !== undefined;
  }

  ended(feed: Feed, topics: Topic[], wasUp: boolean): void {
    if (this.closed) return;
    this.feeds.delete(feedId(feed.address, feed.sharded));
    for (const topic of topics) {
      topic.feed = undefined;
      this.stranded.add(topic);
      // Waiters try again now, which is also how they learn of an outage.
      if (wasUp) topic.deliver();
    }
    if (topics.length > 0) void this.transport.refresh();
  }

  refused(feed: Feed, topic: Topic): void {
    topic.feed = undefined;
    if (feed.sharded) {
      this.shardedWorks = false;
      return this.subscribe(topic);
    }
    topic.denied = true;
    this.warner.warnOnce({
      code: 'PUBSUB_DENIED',
      message:
        'Redis refuses SUBSCRIBE, so waiters poll and wake late. Give this user rights to the channels.',
    });
    topic.deliver();
  }

  close(): void {
    this.closed = true;
    clearInterval(this.upkeep);
  }

  private subscribe(topic: Topic): void {
    if (this.closed) return;
    // Referenced: with every socket down, nothing else would keep a waiting process alive.
    this.upkeep ??= setInterval(() => this.tidy(), UPKEEP_INTERVAL);
    const address = this.transport.primaryOf(topic.key);
    if (address === undefined) return void this.stranded.add(topic);
    // A script can publish a sharded message only in its own slot.
    const sharded = this.shardedWorks && slotOf(topic.channel) === slotOf(topic.key);
    let feed = this.feeds.get(feedId(address, sharded));
    if (!feed) {
      feed = new Feed(address, sharded, this.transport.dial(address), this);
      this.feeds.set(feedId(address, sharded), feed);
    }
    feed.add(topic);
  }

  private followPrimaries(): void {
    for (const { feed, key } of this.topics.values()) {
      if (feed && feed.address !== this.transport.primaryOf(key)) feed.end();
    }
    this.resubscribe();
  }

  private resubscribe(): void {
    const topics = [...this.stranded];
    this.stranded.clear();
    for (const topic of topics) this.subscribe(topic);
  }

  private tidy(): void {
    const time = now();
    for (const topic of this.idle) {
      if (time - topic.idleSince < UPKEEP_INTERVAL) break;
      this.idle.delete(topic);
      this.stranded.delete(topic);
      this.topics.delete(topic.channel);
      topic.feed?.remove(topic);
    }
    this.resubscribe();
    if (time - this.probedAt >= PROBE_INTERVAL) {
      this.probedAt = time;
      for (const feed of this.feeds.values()) feed.probe();
    }
    if (this.topics.size > 0) return;
    clearInterval(this.upkeep);
    this.upkeep = undefined;
  }
}

function feedId(address: string, sharded: boolean): string {
  return `${address} ${sharded}`;
}
