// Gives each entry point one declaration file, which holds only the types that its exports lead to.
import { copyFileSync } from 'node:fs';
import { rollup } from 'rollup';
import { dts } from 'rollup-plugin-dts';

const ENTRY_POINTS = {
  index: 'index',
  nestjs: 'integrations/nestjs/index',
  opentelemetry: 'integrations/opentelemetry',
  testing: 'integrations/testing',
};
/** Referred to and not copied, or each entry point would have a `Client` type of its own. */
const LIBRARY = /^(\.\.\/)+index\.js$/;

for (const [name, source] of Object.entries(ENTRY_POINTS)) {
  const bundle = await rollup({
    input: `.cache/types/${source}.d.ts`,
    external: (id) => !/^[./]/.test(id) || (name !== 'index' && LIBRARY.test(id)),
    makeAbsoluteExternalsRelative: false,
    plugins: [dts()],
  });
  await bundle.write({ file: `dist/${name}.d.ts`, paths: (id) => id.replace(LIBRARY, './index.js') });
}

copyFileSync('dist/nestjs.d.ts', 'dist/nestjs.d.mts');
