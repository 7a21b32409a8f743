// Gives each entry point one declaration file, which holds only the types that its exports lead to.
import { rollup } from 'rollup';
import { dts } from 'rollup-plugin-dts';

const ENTRY_POINTS = { index: 'index' };

for (const [name, source] of Object.entries(ENTRY_POINTS)) {
  const bundle = await rollup({
    input: `.cache/types/${source}.d.ts`,
    external: (id) => !/^[./]/.test(id),
    plugins: [dts()],
  });
  await bundle.write({ file: `dist/${name}.d.ts` });
}
