// Compiles and runs every `ts` block of the pages below. A page's first block is its set-up, which goes before
// each of the others and must define `client`. An example must print what its `// prints:` comments say.
import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { beforeAll, describe, expect } from 'vitest';
import { compile, makeBuildDirectory } from '../support/compile.js';
import { test, times } from '../support/index.js';

const PAGES = [
  'README.md',
  ...['client', 'locks', 'ownership', 'recipes', 'results', 'synchronizers'].map((page) => `docs/${page}.md`),
];

function examplesOf(page: string) {
  const markdown = readFileSync(page, 'utf8');
  const blocks = [...markdown.matchAll(/^```ts\n(.*?)^```$/gms)];
  // The first of several sets up the client for the rest.
  const setUp = blocks.length > 1 ? blocks.shift()[1] : '';
  if (blocks.length === 0) throw new Error(`${page} has no examples`);
  return blocks.map(({ 1: code, index }) => ({
    title: `${page}:${markdown.slice(0, index).split('\n').length}`,
    source: setUp ? `${setUp}\n{\n${code}}\nawait client.close();\n` : code,
    prints: [...code.matchAll(/\/\/ prints: (.*)$/gm)].map(([, line]) => `${line}\n`).join(''),
    variables: [...new Set(`${setUp}${code}`.match(/(?<=process\.env\.)REDIS_\w+/g))],
  }));
}

const examples = PAGES.flatMap(examplesOf);
let directory;
let compiled;

beforeAll(async () => {
  directory = await makeBuildDirectory();
  const files = examples.map((_, index) => join(directory, `${index}.ts`));
  await times(files.length, (index) => writeFile(files[index], examples[index].source));
  compiled = compile(files);
  return () => rm(directory, { recursive: true });
});

describe.concurrent('the example at', () => {
  for (const [index, { title, prints, variables }] of examples.entries()) {
    test(title, async ({ start }) => {
      expect(compiled[index].problems).toBe('');
      const file = join(directory, `${index}.js`);
      await writeFile(file, compiled[index].javascript);

      // Each REDIS_ variable that the example reads gets an empty server of its own.
      const env = {};
      for (const variable of variables) env[variable] = (await start.server()).url;
      expect(env).toHaveProperty('REDIS_URL');
      const output = await promisify(execFile)(process.execPath, [file], { env, timeout: 20_000 });
      expect(output).toEqual({ stdout: prints, stderr: '' });
    });
  }
});
