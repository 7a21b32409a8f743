import type { Subscriber } from '../pubsub/subscriber.js';
import type { Listener, Topic } from '../pubsub/topic.js';
import { now } from '../util/time.js';
import { Alarm } from '../util/alarms.js';
import type { Primitive } from './primitive.js';

/** The longest sleep, in case a message was lost. */
export const SAFETY_INTERVAL = 5000;
const SHORTEST_POLL = 20;
const LONGEST_POLL = 500;
/** When another client has been called, we look only if no release follows: it may be dead. */
const STANDBY = 150;
const STANDBY_SPREAD = 350;

export interface Sleeper {
  /** `offered` is how many permits a message announced. */
  wake(offered?: number): void;
  /** Takes back a wake-up that has not been acted on. */
  sleepOn(): void;
}

/** Tells a room when to ask again: on a message, when the holder's lease ends, or for safety. */
export class Wakeups extends Alarm implements Listener {
  private subscriptions: [Subscriber, Topic][] | undefined;
  private safetyAt = Infinity;
  private poll = SHORTEST_POLL;

  constructor(
    private readonly primitive: Primitive,
    private readonly sleeper: Sleeper,
  ) {
    super();
  }

  /** Subscribes, unless it has. Anything published from `since` on counts. */
  listen(owner: string, since: number): void {
    this.subscriptions ??= this.primitive.channels(owner).map(({ name, source }) => {
      const { subscriber } = source.engine;
      return [subscriber, subscriber.listen(name, source.key, this, since)];
    });
  }

  /** Sleeps for `delay` at most. */
  sleep(delay: number): void {
    const time = now();
    let limit = SAFETY_INTERVAL;
    if (this.subscriptions?.some(([, topic]) => topic.denied)) {
      limit = this.poll * (0.5 + Math.random() / 2);
      this.poll = Math.min(this.poll * 1.5, LONGEST_POLL);
    }
    this.safetyAt = time + limit;
    this.primitive.engine.alarms.set(this, time + Math.min(delay, limit));
  }

  /** Like `sleep`, but it never puts off a wake-up that is set. */
  wakeWithin(delay: number): void {
    if (this.position < 0 || this.dueAt > now() + delay) this.sleep(delay);
  }

  hear(channel: string, message: string | undefined): void {
    if (message === undefined) return this.sleeper.wake();
    if (!this.primitive.isForAnother(channel, message)) {
      return this.sleeper.wake(channel.startsWith('redisson') ? Number(message) : 0);
    }
    // It comes right behind the message that announced the release, and spares the herd its attempts.
    this.sleeper.sleepOn();
    const standby = now() + STANDBY + Math.random() * STANDBY_SPREAD;
    this.primitive.engine.alarms.set(this, Math.min(standby, this.safetyAt));
  }

  ring(): void {
    this.sleeper.wake();
  }

  stop(): void {
    this.primitive.engine.alarms.clear(this);
    for (const [subscriber, topic] of this.subscriptions ?? []) subscriber.leave(topic, this);
  }
}
