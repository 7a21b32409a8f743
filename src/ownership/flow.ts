// Node has no threads, so the owner of a lock is a flow: the code that continues after awaiting the lock,
// with all that it calls or awaits. Promise hooks carry it. AsyncLocalStorage cannot: `enterWith` leaks
// to the caller, which lets a second flow in.
import { promiseHooks } from 'node:v8';
import { now, setTimeout } from '../util/time.js';

/** One call of `lock()`, as its flow remembers it. */
export interface Claim {
  readonly hold: object | undefined;
  /** Flows may forget it. */
  readonly over: boolean;
}

/** A flow's claims, innermost first. Branches share the frames from before they parted. */
export interface Frame {
  readonly claim: Claim;
  parent: Flow;
  /** How many more frames may go on top before the finished ones below are swept out. */
  readonly room: number;
}

export type Flow = Frame | undefined;

const FLOW = Symbol('latchwork.flow');
const MARK = Symbol('latchwork.mark');
const TURN = Symbol('latchwork.turn');
const MIN_ROOM = 8;

interface Tracked extends Promise<unknown> {
  [FLOW]?: Frame;
  /** Whoever continues from this promise has made this claim. */
  [MARK]?: Claim;
  /** The only turn in which a derived promise passes its mark on. */
  [TURN]?: number;
}

const settled = Promise.resolve();
let current: Flow;
let turn = 0;
let turnWillEnd = false;
let users = 0;
let stopHooks: (() => void) | undefined;
let stopScheduled = false;
let keepUntil = 0;

function onInit(promise: Tracked, parent: Tracked | undefined): void {
  const claim = parent?.[MARK];
  if (claim === undefined || (parent![TURN] ?? turn) !== turn) {
    if (current !== undefined) promise[FLOW] = current;
    return;
  }
  promise[FLOW] = withClaim(current, claim);
  promise[MARK] = claim;
  promise[TURN] = turn;
  // Only promise callbacks count turns, so make sure that one runs before the next timer or I/O callback.
  if (turnWillEnd) return;
  turnWillEnd = true;
  void settled.then(endTurn);
}

function endTurn(): void {
  turnWillEnd = false;
}

function onBefore(promise: Tracked): void {
  turn++;
  current = promise[FLOW];
}

function onAfter(): void {
  turn++;
  current = undefined;
}

/** Unlinks finished claims, for every flow that shares them, and counts the rest. */
function sweep(top: Frame): number {
  let count = 0;
  for (let frame: Flow = top; frame; frame = frame.parent, count++) {
    while (frame.parent?.claim.over) frame.parent = frame.parent.parent;
  }
  return count;
}

export function withClaim(flow: Flow, claim: Claim): Frame {
  let parent = flow;
  while (parent?.claim.over) parent = parent.parent;
  const room = !parent ? MIN_ROOM : parent.room > 0 ? parent.room - 1 : MIN_ROOM + sweep(parent);
  return { claim, parent, room };
}

export function currentFlow(): Flow {
  return current;
}

export function runIn<T>(flow: Flow, fn: () => T): T {
  const previous = current;
  current = flow;
  // A turn of its own, or a chain derived outside would admit `fn`, and the other way round.
  turn++;
  try {
    return fn();
  } finally {
    turn++;
    current = previous;
  }
}

export function mark(promise: Promise<unknown>, claim: Claim): void {
  (promise as Tracked)[MARK] = claim;
}

/** Runs `fn` as a new flow. Its caller does not become the owner by awaiting a `lock()` that it returns. */
export function detach<T>(fn: () => T): T {
  const result = runIn(undefined, fn);
  if ((result as Tracked | undefined)?.[MARK]) (result as Tracked)[MARK] = undefined;
  return result;
}

/** The hooks tax every promise in the process, so they are on only between this and `stopTracking`. */
export function startTracking(): void {
  users++;
  stopHooks ??= promiseHooks.createHook({ init: onInit, before: onBefore, after: onAfter }) as () => void;
}

export function stopTracking(linger = 0): void {
  if (linger > 0) keepUntil = now() + linger;
  if (--users === 0 && !stopScheduled) scheduleStop(1);
}

// Not at once: a loop takes its next lock straight away, and switching the hooks is dear.
function scheduleStop(delay: number): void {
  stopScheduled = true;
  setTimeout(() => {
    stopScheduled = false;
    if (users > 0) return;
    if (now() < keepUntil) return scheduleStop(keepUntil - now());
    stopHooks?.();
    stopHooks = undefined;
  }, delay).unref();
}
