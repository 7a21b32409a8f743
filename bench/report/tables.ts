// A suite's results as Markdown.
import { markdownTable } from 'markdown-table';
import { LIBRARIES } from '../harness/libraries.js';
import type { LoadResult } from '../harness/load.js';
import type { Verdict } from '../harness/targets.js';
import { METRICS } from '../metrics.js';
import { figure, metricsIn, times } from './format.js';

export interface Report {
  suite: string;
  environment: string;
  verdicts: Verdict[];
  results: LoadResult[];
}

function goal({ versus, min, max, met }: Verdict): string {
  if (met === undefined) return '';
  const bound =
    min === undefined ? `≤ ${max!.toLocaleString('en-US')}` : `≥ ${versus ? times(min) : figure(min)}`;
  return `${bound}: ${met ? 'met' : '**missed**'}`;
}

export function verdictTable({ verdicts }: Report): string {
  const rows = verdicts.map((verdict, index) => {
    const { load, metric, ours, other, ratio } = verdict;
    const compared = other ? `${figure(other.value)} (${other.label})` : '';
    return [
      load === verdicts[index - 1]?.load ? '' : load,
      METRICS[metric],
      figure(ours) || 'no result',
      compared,
      times(ratio),
      goal(verdict),
    ];
  });
  return markdownTable([['Load', 'Measure', 'Latchwork', 'Against', 'Ratio', 'Target'], ...rows], {
    align: [...'llrlrl'],
  });
}

/** Every library's figures in the loads that ran in rounds, and whatever failed. */
export function detailTable({ results }: Report): string | undefined {
  const shown = results.flatMap(({ title, outcomes }) =>
    outcomes
      .filter(({ figures, error }) => error || 'p99' in figures)
      .map((outcome, index) => ({ title: index ? '' : title, ...outcome })),
  );
  if (!shown.length) return undefined;
  const metrics = metricsIn(shown.map(({ figures }) => figures));
  const rows = shown.map(({ title, library, figures, error }) => [
    title,
    LIBRARIES[library].label + (error ? ` (failed: ${error.split('\n')[0]!.slice(0, 80)})` : ''),
    ...metrics.map((metric) => figure(figures[metric])),
  ]);
  return markdownTable([['Load', 'Library', ...metrics.map((metric) => METRICS[metric])], ...rows], {
    align: ['l', 'l', ...metrics.map(() => 'r')],
  });
}
