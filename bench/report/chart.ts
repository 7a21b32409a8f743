// Latchwork against the best peer, as bars on a logarithmic axis.
import type { Verdict } from '../harness/targets.js';
import type { Metric } from '../metrics.js';
import { figure, times } from './format.js';
import type { Report } from './tables.js';

const CHARTED_SUITES = ['core', 'primitives', 'topologies'];
const QUALIFIERS: Partial<Record<Metric, string>> = { longest: ': longest wait', median: ': median' };
const [WIDTH, ROW, TOP, LEFT, RIGHT] = [900, 18, 78, 340, 660];
const [AHEAD, BEHIND, INK, FAINT] = ['#2166ac', '#d6604d', '#1f2328', '#656d76'];

type Bar = Verdict & { ratio: number };

/** Of a load's comparisons with peers on one metric, the least favourable. */
function barsOf({ verdicts }: Report): Bar[] {
  const bars = new Map<string, Bar>();
  for (const { ratio, ...verdict } of verdicts) {
    if (!ratio || !Number.isFinite(ratio) || !('peers' in verdict.versus!)) continue;
    const key = verdict.load + verdict.metric;
    if (ratio < (bars.get(key)?.ratio ?? Infinity)) bars.set(key, { ...verdict, ratio });
  }
  return [...bars.values()];
}

function text(x: number, y: number, content: string, attributes = `fill="${INK}"`): string {
  return `<text x="${x.toFixed(1)}" y="${y}" ${attributes}>${content}</text>`;
}

export function drawChart(reports: Report[]): string {
  const bars = CHARTED_SUITES.flatMap((id) => reports.filter(({ suite }) => suite === id).flatMap(barsOf));
  const powers = bars.map(({ ratio }) => Math.log2(ratio));
  const [low, high] = [Math.floor(Math.min(-1, ...powers)), Math.ceil(Math.max(2, ...powers))];
  const x = (power: number): number => LEFT + ((power - low) / (high - low)) * (RIGHT - LEFT);
  const bottom = TOP + bars.length * ROW;

  const axis = Array.from({ length: high - low + 1 }, (_, index) => low + index).flatMap((power) => [
    `<path d="M${x(power).toFixed(1)} ${TOP - 4}V${bottom}" stroke="${power ? '#d8dee4' : INK}"/>`,
    text(x(power), TOP - 10, `${figure(2 ** power)}×`, `fill="${FAINT}" text-anchor="middle" font-size="10"`),
  ]);
  const rows = bars.flatMap(({ load, metric, ratio, other }, index) => {
    const [y, power] = [TOP + index * ROW, powers[index]!];
    const [start, end] = [x(Math.min(0, power)), x(Math.max(0, power))];
    return [
      text(LEFT - 10, y + 12, load + (QUALIFIERS[metric] ?? ''), `fill="${INK}" text-anchor="end"`),
      `<rect x="${start.toFixed(1)}" y="${y + 2}" width="${(end - start).toFixed(1)}" height="${ROW - 5}" fill="${power < 0 ? BEHIND : AHEAD}"/>`,
      text(end + 4, y + 12, times(ratio)),
      text(RIGHT + 50, y + 12, other!.label, `fill="${FAINT}"`),
    ];
  });
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${bottom + 16}" viewBox="0 0 ${WIDTH} ${bottom + 16}" font-family="Helvetica, Arial, sans-serif" font-size="12">`,
    `<rect width="${WIDTH}" height="${bottom + 16}" fill="#fff"/>`,
    text(
      16,
      26,
      'Latchwork against the best peer for each load',
      `fill="${INK}" font-size="16" font-weight="bold"`,
    ),
    text(16, 44, 'Cycles a second unless stated. Bars to the right of 1× are wins.', `fill="${FAINT}"`),
    text(RIGHT + 50, TOP - 10, 'Best peer', `fill="${INK}" font-weight="bold"`),
    ...axis,
    ...rows,
    '</svg>\n',
  ].join('\n');
}
