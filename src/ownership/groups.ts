// Recognizes `Promise.all`, `race`, `any` and `allSettled`. Each makes a promise and then only subscribes to
// older ones, wrapping on the way any member that is no native promise.
import { NOWHERE, Tier, type Step } from './flow.js';

/** Where a subscription's source was made in this job: -1 if in an earlier one. */
function sourceIndex({ source, job }: Step): number {
  return source?.job === job ? source.index : -1;
}

/** The subscriptions to older promises that directly follow `group`, and the index at which their run ends. */
function runAfter(steps: Step[], group: Step): [members: Step[], end: number] {
  const members: Step[] = [];
  let at = group.index + 1;
  for (; at < Math.min(steps.length, group.end); at++) {
    const step = steps[at]!;
    if (!step.isContinuation) {
      if (step.end !== at + 1 || steps[at + 1]?.source !== step) break;
    } else if (step.end !== NOWHERE) break;
    else if (sourceIndex(step) < group.index) members.push(step);
    else if (step.source !== steps[at - 1]) break;
  }
  return [members, at];
}

/**
 * How many members are surely inside a group that no subscription closes. The last few may instead be the
 * awaits of its callers, innermost first. Those stay where they are, and count for the group as well.
 */
function countInside(members: Step[]): number {
  let inside = members.length;
  for (let outer = -1; inside > 0 && sourceIndex(members[inside - 1]!) > outer; inside--) {
    outer = sourceIndex(members[inside - 1]!);
  }
  if (inside === 0) return 0;
  const afterOldOnes = sourceIndex(members[inside - 1]!) < 0;
  const next = members[inside]?.source;
  // A caller's promise is older than any member that this job made, and has no `await` inside it.
  if (next && (!afterOldOnes || next.sealed || next.lastTask?.tier === Tier.own)) return inside + 1;
  return afterOldOnes && inside > 1 ? inside - 1 : inside;
}

/** Marks the members of `group`, if it looks like one. */
export function markMembers(steps: Step[], group: Step): void {
  const [members, end] = runAfter(steps, group);
  if (members.length === 0) return;
  if (group.end === NOWHERE) {
    const inside = countInside(members);
    if (inside > 0) group.end = members[inside - 1]!.index + 1;
    else if (members[0]!.index === group.index + 1) group.end = group.index + 1;
  } else {
    // An async function that subscribes to something old, and then awaits something new, is no group.
    const rest = steps.slice(members.at(-1)!.index + 1, group.end);
    if (end < group.end || rest.some((step) => !step.isContinuation && !step.settled)) return;
  }
  group.hasManyMembers = end > group.index + 2;
  for (const member of members) member.group = group;
}
