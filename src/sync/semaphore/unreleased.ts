import type { Shutdown } from '../../leases/shutdown.js';

/** For each semaphore's id, the unowned permits that its client has taken and not yet given back. */
const counts = new WeakMap<Shutdown, Map<string, number>>();

/** A client that closed before it gave them back would lose them for good, so closing waits for them. */
export function countUnreleased(shutdown: Shutdown, id: string, change: number): void {
  let byId = counts.get(shutdown);
  if (!byId) counts.set(shutdown, (byId = new Map<string, number>()));
  const before = byId.get(id) ?? 0;
  const after = Math.max(before + change, 0);
  if (after > 0) byId.set(id, after);
  else byId.delete(id);
  shutdown.addDependents(after - before);
}
