import { nextTick } from 'node:process';
import type { Connection } from '../redis/connection.js';
import { isForbidden } from '../redis/faults.js';
import { noop } from '../util/noop.js';
import type { Topic } from './topic.js';

export interface FeedOwner {
  ended(feed: Feed, topics: Topic[], wasUp: boolean): void;
  refused(feed: Feed, topic: Topic): void;
}

/** One subscriber connection. It lives once: the subscriber moves its topics to a new one. */
export class Feed {
  private readonly topics = new Map<string, Topic>();
  /** Holds the commands of a tick, or all of them until the connection is up. */
  private outbox: (() => void)[] = [];
  private up = false;

  constructor(
    readonly address: string,
    readonly sharded: boolean,
    private readonly connection: Connection,
    private readonly owner: FeedOwner,
  ) {
    connection.onMessage((channel, message) => this.topics.get(channel)?.deliver(message));
    connection.onEnd = () => owner.ended(this, [...this.topics.values()], this.up);
    connection.ready.then(() => {
      this.up = true;
      this.flush();
    }, noop);
  }

  add(topic: Topic): void {
    topic.feed = this;
    this.topics.set(topic.channel, topic);
    this.post(() => {
      this.connection.send(this.sharded ? 'ssubscribe' : 'subscribe', [topic.channel]).then(
        () => topic.deliver(),
        (error: Error) => {
          if (!isForbidden(error)) return this.connection.end(error);
          if (topic.feed !== this) return;
          this.topics.delete(topic.channel);
          this.owner.refused(this, topic);
        },
      );
    });
  }

  remove(topic: Topic): void {
    topic.feed = undefined;
    this.topics.delete(topic.channel);
    this.post(() => {
      this.connection.send(this.sharded ? 'sunsubscribe' : 'unsubscribe', [topic.channel]).catch(noop);
    });
  }

  /** An idle subscriber would never notice a half-open socket. An unanswered PING ends it. */
  probe(): void {
    if (this.up && this.topics.size > 0) this.connection.send('ping', []).catch(noop);
  }

  end(): void {
    this.connection.end();
  }

  private post(command: () => void): void {
    if (this.outbox.push(command) === 1 && this.up) nextTick(() => this.flush());
  }

  private flush(): void {
    const commands = this.outbox;
    this.outbox = [];
    if (!this.connection.fault) this.connection.together(() => commands.forEach((command) => command()));
  }
}
