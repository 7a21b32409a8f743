// Waits are counted in buckets, so that Node and Java workers' counts can be merged.
import { sum } from './metrics.js';
import { BUCKETS_PER_E } from './protocol.js';

const BUCKETS = 20 * BUCKETS_PER_E;

export function emptyHistogram(): number[] {
  return new Array<number>(BUCKETS).fill(0);
}

export function record(histogram: number[], milliseconds: number): void {
  histogram[Math.round(Math.log(Math.max(1, milliseconds * 1000)) * BUCKETS_PER_E)]!++;
}

/** The wait, in milliseconds, that `fraction` of all those recorded stay within. */
export function quantile(histograms: number[][], fraction: number): number {
  const merged = emptyHistogram().map((_, bucket) => sum(histograms.map((counts) => counts[bucket]!)));
  let remaining = Math.ceil(sum(merged) * fraction);
  return Math.exp(merged.findIndex((count) => (remaining -= count) <= 0) / BUCKETS_PER_E) / 1000;
}
