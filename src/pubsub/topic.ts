import { now } from '../util/time.js';

export interface Listener {
  /** No message means that some may have been missed. */
  hear(channel: string, message: string | undefined): void;
}

/** One channel, and everyone in this client who listens to it. */
export class Topic {
  readonly listeners = new Set<Listener>();
  /** The server refused the subscription, so listeners must poll. */
  denied = false;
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

  /** Tells a new listener of a message that came after it sent its attempt, at `since`, and before it listened. */
  catchUp(listener: Listener, since: number): void {
    if (this.lastMessageAt >= since) listener.hear(this.channel, this.lastMessage);
  }
}
