// `npm run bench`. Progress goes to stderr and Markdown to stdout. docs/performance.md gives the method.
import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { describeEnvironment } from './harness/environment.js';
import type { Suite } from './harness/load.js';
import { readOptions } from './harness/options.js';
import { NODE_24, PROFILES, buildJavaWorker, buildNodeWorkers } from './harness/programs.js';
import { Runner } from './harness/runner.js';
import { judge, versusPastCommits } from './harness/targets.js';
import { busiestFunctions } from './report/profiles.js';
import { publish, save } from './report/publish.js';
import { type Report, detailTable, verdictTable } from './report/tables.js';

const options = readOptions();
await buildNodeWorkers(options.libraries);
if (options.libraries.includes('redisson') && !buildJavaWorker()) {
  console.error('Maven is not installed, so Java Redisson is left out.');
  options.libraries = options.libraries.filter((library) => library !== 'redisson');
}
if (options.profile) await rm(PROFILES, { recursive: true, force: true });

const runner = new Runner(options);

async function runSuite({ id, loads }: Suite): Promise<void> {
  const node = loads.some((load) => load.node24) ? NODE_24 : options.node;
  if (node === NODE_24 && !existsSync(node))
    return console.error(`Node 24 is not installed, so ${id} is left out.`);
  const environment = await describeEnvironment(options, node, (await runner.stage('single')).primaries[0]!);
  const start = performance.now();
  const results = await runner.run(loads);
  const verdicts = loads.flatMap(({ targets }, index) =>
    [...versusPastCommits(results[index]!), ...targets].map((target) =>
      judge(target, results[index]!, results),
    ),
  );
  const report: Report = { suite: id, environment, verdicts, results };

  const heading = `## ${id} (${Math.round((performance.now() - start) / 1000)} s)`;
  console.log(
    [heading, detailTable(report), verdictTable(report), environment].filter(Boolean).join('\n\n'),
    '\n',
  );
  await (options.write ? publish(report) : save(report));
  const outcomes = results.flatMap((result) => result.outcomes);
  if (outcomes.some(({ library, error }) => library === 'latchwork' && error)) process.exitCode = 1;
}

try {
  for (const suite of options.suites) await runSuite(suite);
} finally {
  await runner.stop();
}
if (options.profile && existsSync(PROFILES)) console.log(await busiestFunctions());
