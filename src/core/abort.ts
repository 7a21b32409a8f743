export interface Abortable {
  abort(reason: unknown): void;
}

// One listener for each signal: an EventTarget scans all its listeners on each change, and warns past ten.
const watchers = new WeakMap<AbortSignal, Set<Abortable>>();

function onAbort(event: Event): void {
  const signal = event.target as AbortSignal;
  for (const watcher of watchers.get(signal) ?? []) watcher.abort(signal.reason);
}

export function watchSignal(signal: AbortSignal, watcher: Abortable): void {
  let group = watchers.get(signal);
  if (!group) watchers.set(signal, (group = new Set()));
  if (group.add(watcher).size === 1) signal.addEventListener('abort', onAbort);
}

export function unwatchSignal(signal: AbortSignal, watcher: Abortable): void {
  const group = watchers.get(signal);
  if (group?.delete(watcher) && group.size === 0) signal.removeEventListener('abort', onAbort);
}
