import { type Figures, METRICS, type Metric } from '../metrics.js';

export function figure(value: number | undefined): string {
  return value?.toLocaleString('en-US', { maximumSignificantDigits: 3 }) ?? '';
}

export function times(ratio: number | undefined): string {
  return ratio === undefined ? '' : `${ratio.toFixed(ratio < 10 ? 2 : 0)}×`;
}

export function metricsIn(all: Figures[]): Metric[] {
  return (Object.keys(METRICS) as Metric[]).filter((metric) => all.some((figures) => metric in figures));
}

export function describe(figures: Figures): string {
  return metricsIn([figures])
    .map((metric) => `${metric} ${figure(figures[metric])}`)
    .join('  ');
}
