// Targets, and their verdicts on a suite's results.
import type { Metric } from '../metrics.js';
import { LIBRARIES, type LibraryId, type Runtime } from './libraries.js';
import type { LoadResult } from './load.js';

export interface Target {
  metric: Metric;
  /** With one, `min` bounds the ratio to it. With none, `min` and `max` bound the figure itself. */
  versus?: { peers: Runtime | 'all' } | { library: LibraryId } | { load: string };
  min?: number;
  max?: number;
}

export interface Verdict extends Target {
  load: string;
  ours?: number;
  other?: { label: string; value: number };
  /** Above 1 is better than the other, whichever way the metric runs. */
  ratio?: number;
  met?: boolean;
}

export const versusPeers = (metric: Metric, min?: number, peers: Runtime | 'all' = 'all'): Target => ({
  metric,
  min,
  versus: { peers },
});
export const versusLoad = (metric: Metric, load: string, min?: number): Target => ({
  metric,
  min,
  versus: { load },
});
export const atMost = (metric: Metric, max: number): Target => ({ metric, max });
export const atLeast = (metric: Metric, min: number): Target => ({ metric, min });
export const reported = (metric: Metric): Target => ({ metric });

/** The ratio to each past commit of Latchwork that ran a load. */
export const versusPastCommits = ({ outcomes }: LoadResult): Target[] =>
  outcomes
    .filter(({ library }) => LIBRARIES[library].commit)
    .map(({ library, figures }) => ({ metric: 'rate' in figures ? 'rate' : 'median', versus: { library } }));

function advantage(metric: Metric, value: number, other: number): number {
  return metric === 'rate' ? value / other : other / value;
}

function ourFigure(result: LoadResult | undefined, metric: Metric): number | undefined {
  return result?.outcomes.find(({ library }) => library === 'latchwork')?.figures[metric];
}

function findOther({ metric, versus }: Target, result: LoadResult, suite: LoadResult[]): Verdict['other'] {
  if (!versus) return undefined;
  if ('load' in versus) {
    const baseline = suite.find(({ id }) => id === versus.load);
    const value = ourFigure(baseline, metric);
    return value === undefined ? undefined : { label: baseline!.title, value };
  }
  const isRival = (library: LibraryId): boolean => {
    if ('library' in versus) return library === versus.library;
    const { commit, runtime } = LIBRARIES[library];
    return library !== 'latchwork' && !commit && ['all', runtime].includes(versus.peers);
  };
  return result.outcomes
    .filter(({ library }) => isRival(library))
    .flatMap(({ library, figures: { [metric]: value } }) =>
      value === undefined ? [] : { label: LIBRARIES[library].label, value },
    )
    .sort((a, b) => 1 - advantage(metric, a.value, b.value))[0];
}

export function judge(target: Target, result: LoadResult, suite: LoadResult[]): Verdict {
  const { metric, versus, min, max } = target;
  const ours = ourFigure(result, metric);
  const other = findOther(target, result, suite);
  const ratio = ours !== undefined && other ? advantage(metric, ours, other.value) : undefined;
  const judged = versus ? ratio : ours;
  const hasVerdict = judged !== undefined && (min ?? max) !== undefined;
  const met = hasVerdict ? judged >= (min ?? -Infinity) && judged <= (max ?? Infinity) : undefined;
  return { ...target, load: result.title, ours, other, ratio, met };
}
