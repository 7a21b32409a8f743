import type { Subscriber } from '../pubsub/subscriber.js';
import type { Listener, Topic } from '../pubsub/topic.js';
import { Alarm, type Alarms } from '../util/alarms.js';
import { now } from '../util/time.js';
import { isTurnChannel } from './line/line.js';
import type { Channel } from './primitive.js';

/** The longest sleep, in case a message was lost. */
const SAFETY_INTERVAL = 5000;
const SHORTEST_POLL = 20;
const LONGEST_POLL = 500;
/** When another client has the turn, we ask only if no release follows in about this time: it may be dead. */
const STANDBY = 150;
const STANDBY_SPREAD = 350;

export interface WakeupServices {
  readonly alarms: Alarms;
  readonly subscriber: Subscriber;
  readonly clientId: string;
}

export interface Sleeper {
  /** `offered` is how many free permits a message announced. */
  wake(offered?: number): void;
  /** Takes back a wake-up that has not been acted on. */
  cancelWake?(): void;
}

/** Tells a queue when to ask again: on a message, after a delay, or for safety. */
export class Wakeups extends Alarm implements Listener {
  private subscriptions: [Subscriber, Topic][] | undefined;
  private safetyAt = Infinity;
  /** When it last heard that another client has the turn. */
  private passedOverAt = -Infinity;
  private poll = SHORTEST_POLL;

  constructor(
    private readonly services: WakeupServices,
    private readonly sleeper: Sleeper,
  ) {
    super();
  }

  get listening(): boolean {
    return this.subscriptions !== undefined;
  }

  /** Anything published from `since` on counts. */
  listen(channels: Channel[], since: number): void {
    this.subscriptions = channels.map(({ name, key, subscriber = this.services.subscriber }) => [
      subscriber,
      subscriber.listen(name, key, this, since),
    ]);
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
    this.services.alarms.set(this, time + Math.min(delay, limit));
  }

  /** Like `sleep`, after the refusal of an attempt. A release may have been heard of while that was on its way. */
  sleepAfterRefusal(delay: number, sentAt: number): void {
    this.sleep(this.passedOverAt >= sentAt ? Math.min(delay, standby()) : delay);
  }

  /** Like `sleep`, but it never puts off a wake-up that is set. */
  wakeWithin(delay: number): void {
    if (this.position < 0 || this.dueAt > now() + delay) this.sleep(delay);
  }

  /** Sleeps for a random time that doubles with each collision, so that rivals fall out of step. */
  backOff(collisions: number, longest: number): void {
    this.sleep(Math.min(2 ** collisions, longest) * (0.5 + Math.random()));
  }

  hear(channel: string, message: string | undefined): void {
    if (message === undefined) return this.sleeper.wake();
    if (!isTurnChannel(channel)) return this.sleeper.wake(Number(message));
    if (message === '' || message === this.services.clientId) return this.sleeper.wake();
    // Another client has the turn. This message follows the release's own, which has just woken us.
    this.sleeper.cancelWake?.();
    this.passedOverAt = now();
    this.services.alarms.set(this, Math.min(this.passedOverAt + standby(), this.safetyAt));
  }

  ring(): void {
    this.sleeper.wake();
  }

  stop(): void {
    this.services.alarms.clear(this);
    for (const [subscriber, topic] of this.subscriptions ?? []) subscriber.leave(topic, this);
    this.subscriptions = undefined;
  }
}

function standby(): number {
  return STANDBY + Math.random() * STANDBY_SPREAD;
}
