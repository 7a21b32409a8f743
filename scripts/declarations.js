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

const library = await import('../dist/index.js');

/** The plugin drops the `type` of a class that is exported as a type alone, which would promise a value. */
const typeOnlyClasses = {
  name: 'type-only-classes',
  renderChunk: (code) =>
    code.replace(/(?<=^export \{ ).*(?= \};$)/m, (names) =>
      names.replace(/\w+/g, (name) => (name in library ? name : `type ${name}`)),
    ),
};

for (const [name, source] of Object.entries(ENTRY_POINTS)) {
  const bundle = await rollup({
    input: `.cache/types/${source}.d.ts`,
    external: (id) => !/^[./]/.test(id) || (name !== 'index' && LIBRARY.test(id)),
    makeAbsoluteExternalsRelative: false,
    plugins: [dts(), name === 'index' && typeOnlyClasses],
  });
  await bundle.write({ file: `dist/${name}.d.ts`, paths: (id) => id.replace(LIBRARY, './index.js') });
}

copyFileSync('dist/nestjs.d.ts', 'dist/nestjs.d.mts');
