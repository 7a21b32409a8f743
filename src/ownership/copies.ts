// A bundler such as Next.js's may load the package twice, and each copy follows only its own holds. So they share a
// list of where to ask. Copies of different releases share it too, so its key and shape must stay as they are.

/** Gives the calling code's innermost hold in one copy. Others use only its `handle` and `acquiredAt`. */
type HoldFinder = () => object | undefined;

const KEY = Symbol.for('latchwork.holdFinders');

/** A copy is in it only while it follows flows, so one that has been unloaded can be collected. */
export const holdFinders = ((globalThis as { [KEY]?: Set<HoldFinder> })[KEY] ??= new Set());
