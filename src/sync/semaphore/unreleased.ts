import type { Shutdown } from '../../leases/shutdown.js';

/** The semaphore that permits were taken from, as its record described it. */
export interface Origin {
  /** Empty if it had no record. */
  readonly generation: string;
  readonly total: number | undefined;
}

/** How the permits of one release count. Any others were of an earlier generation, and count for nothing. */
export interface Release {
  /** Those beyond what this client took. */
  readonly added: number;
  /** Those that it took from `origin`. */
  readonly returned: number;
  /** Undefined unless it took some of them. */
  readonly origin: Origin | undefined;
}

interface Account {
  origin: Origin;
  /** All that were taken and not released, which for a consumer is more than the next two. */
  taken: number;
  current: number;
  earlier: number;
}

/** The unowned permits that one client has taken and not yet given back, for each semaphore. */
export class Unreleased {
  private readonly accounts = new Map<string, Account>();

  constructor(private readonly shutdown: Shutdown) {}

  take(id: string, permits: number, origin: Origin): void {
    let account = this.accounts.get(id);
    if (!account) this.accounts.set(id, (account = { origin, taken: 0, current: 0, earlier: 0 }));
    // No more than the total can be out on loan. The rest were consumed, and a release does not return those.
    const most = Math.max(origin.total ?? Infinity, 0);
    if (account.origin.generation !== origin.generation) {
      account.earlier = Math.max(account.current, Math.min(account.earlier + account.current, most));
      account.current = 0;
    }
    account.origin = origin;
    account.taken += permits;
    account.current = Math.max(account.current, Math.min(account.current + permits, most));
    // A client that closed before it gave them back would lose them for good.
    this.shutdown.addDependents(permits);
  }

  /** Runs `send`, and lets the client close once that has settled. */
  async release(id: string, permits: number, send: (release: Release) => Promise<unknown>): Promise<void> {
    const account = this.accounts.get(id);
    if (!account) return void (await send({ added: permits, returned: 0, origin: undefined }));
    const taken = Math.min(permits, account.taken);
    // Nothing says which holder this is. Counting the earlier permits first never frees one that is in use.
    const earlier = Math.min(permits, account.earlier);
    const returned = Math.min(permits - earlier, account.current);
    account.taken -= taken;
    account.earlier -= earlier;
    account.current -= returned;
    if (account.taken === 0) this.accounts.delete(id);
    const origin = earlier + returned > 0 ? account.origin : undefined;
    try {
      await send({ added: permits - earlier - returned, returned, origin });
    } finally {
      this.shutdown.addDependents(-taken);
    }
  }
}
