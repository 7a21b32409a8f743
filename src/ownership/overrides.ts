// `bind`, `run` and `detach`: how an application says who waits for what, where the hooks cannot tell.
import { type Entry, type Flow, type Holder, type Holding, livePart, withEntry } from './flow.js';
import { canTrack, currentFlow, currentJob, mark, runIn, stepOf } from './tracking.js';

/** The entry of `client.bind`. Its function counts as the holder of every hold that it was bound under. */
class Binding implements Entry {
  readonly hold = undefined;

  constructor(private readonly flow: Flow) {}

  get over(): boolean {
    return livePart(this.flow) === undefined;
  }
}

/** The entry of `client.detach`. */
export const DETACHED: Entry = { hold: undefined, over: false };

/** Runs `fn` as a holder, which then waits for the promise that `fn` returns, or else for its last `then`. */
function callAsHolder<T>(flow: Flow, entry: Entry, fn: () => T): T {
  if (!canTrack()) return fn();
  const frame = withEntry(flow, entry);
  return runIn(frame, () => {
    const job = currentJob()!;
    const start = job.size;
    const holder: Holder = (frame.holder = { at: job.step });
    let result: T | undefined;
    try {
      return (result = fn());
    } finally {
      const returned = stepOf(result);
      holder.at = returned ?? job.lastContinuation(start);
      if (holder.at && !returned) holder.at.holder = holder;
    }
  });
}

/** Runs `fn` as the holder of `hold`. */
export function runAsHolder<T>(hold: Holding, fn: () => T): T {
  const entry: Entry = {
    hold,
    get over() {
      return hold.over;
    },
  };
  return callAsHolder(currentFlow(), entry, fn);
}

/** Ties `fn` to the present flow, whose holders are taken to wait for it. */
export function bind<This, Args extends unknown[], Result>(
  fn: (this: This, ...args: Args) => Result,
): (this: This, ...args: Args) => Result {
  const flow = livePart(currentFlow());
  const binding = new Binding(flow);
  return function (...args) {
    const call = (): Result => fn.apply(this, args);
    return binding.over ? runIn(undefined, call) : callAsHolder(flow, binding, call);
  };
}

/** Runs `fn` as a new flow. Its caller does not become the owner by awaiting a `lock()` that it returns. */
export function detach<T>(fn: () => T): T {
  const result = runIn(livePart(currentFlow()) && withEntry(undefined, DETACHED), fn);
  mark(result, undefined);
  return result;
}

/** Runs the application's listeners, which belong to no holder. */
export function outsideAnyFlow<T>(fn: () => T): T {
  return runIn(undefined, fn);
}

/** The code that counts as the holder of a hold in `flow`: whoever took it, and `run` and `bind` calls inside it. */
export function holdersOf(flow: Flow, isMeant: (hold: Holding) => boolean): Holder[] {
  const holders: Holder[] = [];
  let count = 0;
  for (let frame = flow; frame; frame = frame.parent) {
    const { entry, holder } = frame;
    const takesIt = entry.hold !== undefined && isMeant(entry.hold);
    if (holder && (takesIt || entry instanceof Binding)) holders.push(holder);
    if (takesIt) count = holders.length;
  }
  holders.length = count;
  return holders;
}
