import { now } from '../util/time.js';
import type { Feed } from './feed.js';

export interface Listener {
  /** No message means that some may have been missed. */
  hear(channel: string, message: string | undefined): void;
}

/** One channel, and everyone in this client who listens to it. */
export class Topic {
  readonly listeners = new Set<Listener>();
  /** The connection on which it is, or is being, subscribed. */
  feed: Feed | undefined;
  /** The server refused the subscription, so listeners must poll. */
  denied = false;
  idleSince = 0;
  private lastMessage: string | undefined;
  private lastMessageAt = -1;

  constructor(
    readonly channel: string,
    /** The key whose scripts publish here. */
    readonly key: string,
  ) {}

  deliver(message?: string): void {
    this.lastMessage = message;
    this.lastMessageAt = now();
    for (const listener of this.listeners) listener.hear(this.channel, message);
  }

  /** Tells a newcomer of what it missed between sending its attempt and starting to listen. */
  catchUp(listener: Listener, since: number): void {
    if (this.lastMessageAt >= since) listener.hear(this.channel, this.lastMessage);
  }
}
