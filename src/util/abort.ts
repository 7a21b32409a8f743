import { type Linked, List } from './containers.js';

export interface Abortable {
  abort(reason: unknown): void;
}

// One listener for each signal: an EventTarget scans all its listeners on each change, and warns past ten.
const watches = new WeakMap<AbortSignal, List<SignalWatch>>();

function onAbort(event: Event): void {
  const signal = event.target as AbortSignal;
  const list = watches.get(signal)!;
  while (list.first) list.first.target.abort(signal.reason);
}

/** Aborts its target when the signal does. The target must stop the watch when it is aborted. */
export class SignalWatch implements Linked<SignalWatch> {
  previous: SignalWatch | undefined;
  next: SignalWatch | undefined;
  private readonly list: List<SignalWatch>;

  constructor(
    private readonly signal: AbortSignal,
    readonly target: Abortable,
  ) {
    this.list = watches.get(signal) ?? new List();
    if (!this.list.first) {
      watches.set(signal, this.list);
      signal.addEventListener('abort', onAbort);
    }
    this.list.push(this);
  }

  stop(): void {
    this.list.remove(this);
    if (!this.list.first) this.signal.removeEventListener('abort', onAbort);
  }
}
