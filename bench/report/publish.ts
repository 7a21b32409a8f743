// Keeps results as JSON, and puts them in the docs.
import { mkdir, readFile, readdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { format, resolveConfig } from 'prettier';
import { BENCH, CACHE } from '../harness/programs.js';
import { drawChart } from './chart.js';
import { type Report, detailTable, verdictTable } from './tables.js';

const PUBLISHED = join(BENCH, 'results');
const PAGE = join(BENCH, '../docs/performance.md');
const CHART = join(BENCH, '../docs/performance.svg');

async function writeFormatted(filepath: string, content: string): Promise<void> {
  await mkdir(dirname(filepath), { recursive: true });
  await writeFile(filepath, await format(content, { ...(await resolveConfig(filepath)), filepath }));
}

export function save(report: Report, directory = join(CACHE, 'results')): Promise<void> {
  const json = JSON.stringify(report, (_, value: unknown) =>
    typeof value === 'number' ? Number(value.toPrecision(5)) : value,
  );
  return writeFormatted(join(directory, `${report.suite}.json`), json);
}

/** Other suites keep their tables and their bars. */
export async function publish(report: Report): Promise<void> {
  const markers = new RegExp(`(<!-- ${report.suite} -->)[^]*(<!-- /${report.suite} -->)`);
  const page = await readFile(PAGE, 'utf8');
  if (!markers.test(page)) throw new Error(`docs/performance.md has no markers for ${report.suite}`);
  const details = detailTable(report);
  const section = [
    verdictTable(report),
    ...(details ? ['<details><summary>All figures</summary>', details, '</details>'] : []),
    `<sub>${report.environment}</sub>`,
  ];
  await writeFormatted(
    PAGE,
    page.replace(markers, (_, start: string, end: string) => [start, ...section, end].join('\n\n')),
  );

  await save(report, PUBLISHED);
  const files = await Promise.all(
    (await readdir(PUBLISHED)).map((file) => readFile(join(PUBLISHED, file), 'utf8')),
  );
  await writeFile(CHART, drawChart(files.map((json) => JSON.parse(json) as Report)));
}
