// One CommonJS build serves `import`, `require` and Jest, so a process never loads two copies of the flow
// tracker or of the error classes. p-retry is ESM-only, which Jest cannot require: it is bundled.
import { writeFile } from 'node:fs/promises';
import { build } from 'esbuild';

await build({
  entryPoints: ['src/index.ts'],
  outdir: 'dist',
  bundle: true,
  platform: 'node',
  target: 'node20',
  format: 'cjs',
  loader: { '.lua': 'text' },
  external: ['ioredis', 'eventemitter3', 'ms'],
});
await writeFile('dist/package.json', '{ "type": "commonjs" }\n');
