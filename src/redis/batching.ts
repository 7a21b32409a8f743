import type { Call } from './call.js';
import { routingKeyOf } from './routing/routing-key.js';
import type { Routing } from './routing/survey.js';
import type { Script } from './scripts/script.js';
import { slotOf } from './slots.js';

export const BATCH_SIZE = 64;

function canJoin(call: Call, batch: Call[]): boolean {
  const first = batch[0]!;
  return (
    batch.length < BATCH_SIZE &&
    !call.unbatched &&
    !first.unbatched &&
    !first.operation.plain &&
    call.operation.script === first.operation.script
  );
}

/** Decides which calls may share one script call. */
export class Batching {
  constructor(
    /** Whether a script may touch only one slot: on Cluster, and behind a proxy that has said so. */
    public bySlot: boolean,
    private readonly keyPrefix: string,
  ) {}

  /** Unrelated names share a batch only on a direct connection: a proxy would send them all to the first one's server. */
  group(calls: Call[], routing: Routing): Call[][] {
    const batches: Call[][] = [];
    const open = new Map<Script | number | string, Call[]>();
    for (const call of calls) {
      if (this.bySlot && call.slot < 0) call.slot = slotOf(call.keys[0]!);
      const kind =
        routing !== 'direct'
          ? routingKeyOf(call, this.keyPrefix)
          : this.bySlot
            ? call.slot
            : call.operation.script;
      const batch = open.get(kind);
      if (batch && canJoin(call, batch)) {
        batch.push(call);
      } else {
        const fresh = [call];
        open.set(kind, fresh);
        batches.push(fresh);
      }
    }
    return batches;
  }
}
