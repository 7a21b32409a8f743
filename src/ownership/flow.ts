// Node has no threads, so locks are owned by flows. A flow is the code that continues after awaiting a lock,
// with all that it calls. It is stored as the list of the claims under which that code runs.
import type { Step } from './step.js';

/** A lock object. */
export interface LockRef {
  /** Equal for objects that re-enter each other's holds. It is only compared. */
  readonly id: string;
  readonly name: string;
}

/** What ownership needs to know of a hold. */
export interface Holding {
  /** A hold has lapsed when its holder let a fixed lease run out, which is no fault. */
  readonly state: 'held' | 'lost' | 'lapsed' | 'released';
  /** Released or lapsed. */
  readonly over: boolean;
  /** No exclusive re-entry into it is live. */
  readonly innermost: boolean;
  /** How it was taken, for messages. Ownership sets it. */
  takenBy: { describe(): string } | undefined;
  /** If ownership has set it, the hold calls it as a release begins. It may lose the hold. */
  beforeRelease: (() => void) | undefined;
  /** Brings `state` up to date. */
  verify(): void;
  /** Itself or, if it is made of several holds, the part that is on the lock `id`. */
  find(id: string): Holding | undefined;
  release(): Promise<void>;
}

/** What a flow remembers: a call of `lock()`, `hold.run`, `client.bind` or `client.detach`. */
export interface Entry {
  readonly hold: Holding | undefined;
  /** It stands for a semaphore's permits, which are held. */
  readonly hasPermits?: boolean;
  /** Flows may forget it. */
  readonly over: boolean;
}

/** Follows one piece of code from await to await. */
export interface Holder {
  /** The promise at which it is suspended, or undefined once it has returned. */
  at: Step | undefined;
}

/** A flow's entries, innermost first. Branches share the frames from before they parted. */
export class Frame {
  /** The code that the entry belongs to. The rest of the flow counts only while this waits for it. */
  holder: Holder | undefined = undefined;
  /** Called when the flow has run, since the holder may then be waiting for something else. */
  observers: Set<() => void> | undefined = undefined;

  constructor(
    readonly entry: Entry,
    public parent: Flow,
    /** How many more frames may go on top before the finished ones below are swept out. */
    readonly room: number,
  ) {}
}

export type Flow = Frame | undefined;

const MIN_ROOM = 8;

/** Unlinks finished entries, for every flow that shares them, and counts the rest. */
function sweep(top: Frame): number {
  let count = 0;
  for (let frame: Flow = top; frame; frame = frame.parent, count++) {
    while (frame.parent?.entry.over) frame.parent = frame.parent.parent;
  }
  return count;
}

/** The flow without the finished entries at its top. */
export function livePart(flow: Flow): Flow {
  while (flow?.entry.over) flow = flow.parent;
  return flow;
}

export function withEntry(flow: Flow, entry: Entry): Frame {
  const parent = livePart(flow);
  const room = !parent ? MIN_ROOM : parent.room > 0 ? parent.room - 1 : MIN_ROOM + sweep(parent);
  return new Frame(entry, parent, room);
}

/** The innermost hold of `flow` on the lock `id`, unless it is over. The flow need not be the holder. */
export function holdIn(flow: Flow, id: string): Holding | undefined {
  for (let frame = flow; frame; frame = frame.parent) {
    const hold = frame.entry.hold?.find(id);
    hold?.verify();
    if (hold && !hold.over) return hold;
  }
  return undefined;
}

/** Whether `flow` runs under any hold. It need not be the holder. */
export function holdsAnything(flow: Flow): boolean {
  for (let frame = flow; frame; frame = frame.parent) {
    if (frame.entry.hold?.state === 'held' || frame.entry.hasPermits) return true;
  }
  return false;
}
