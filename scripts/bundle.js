// One CommonJS build serves `import`, `require` and Jest, so a process never loads two copies of the flow
// tracker or of the error classes.
import { mkdirSync, readdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { build } from 'esbuild';

const { version, dependencies, peerDependencies } = JSON.parse(readFileSync('package.json', 'utf8'));

const BUNDLED = ['p-retry', 'is-network-error', 'devalue', 'quick-lru'];

function licenseOf(name) {
  const file = readdirSync(`node_modules/${name}`).find((each) => /^licen[cs]e/i.test(each));
  return `${name}\n\n${readFileSync(`node_modules/${name}/${file}`, 'utf8')}`;
}

/** The command line requires the library's bundle rather than holding a copy of it. */
const libraryBesideCli = {
  name: 'library-beside-cli',
  setup: (esbuild) =>
    esbuild.onResolve({ filter: /^\.\.\/index\.js$/ }, ({ resolveDir }) =>
      resolveDir.endsWith('cli') ? { path: './index.js', external: true } : undefined,
    ),
};

/** By renaming, so that a process which starts during a rebuild never reads half a file. */
function publish(path, contents, mode) {
  const draft = `${path}.${process.pid}`;
  writeFileSync(draft, contents, { mode });
  renameSync(draft, path);
}

const { outputFiles } = await build({
  entryPoints: { index: 'src/index.ts', cli: 'src/cli/main.ts', 'cli-guard': 'src/cli/processes/guard.ts' },
  outdir: 'dist',
  bundle: true,
  platform: 'node',
  target: 'node20',
  format: 'cjs',
  loader: { '.lua': 'text' },
  external: Object.keys({ ...dependencies, ...peerDependencies }),
  define: { PACKAGE_VERSION: JSON.stringify(version) },
  // p-retry is bundled, since Jest cannot load an ES module. It gets our timers, which fake timers do not stop.
  inject: ['src/util/time.ts'],
  plugins: [libraryBesideCli],
  write: false,
});

mkdirSync('dist', { recursive: true });
publish('dist/package.json', '{ "type": "commonjs" }\n');
publish('dist/THIRD-PARTY-LICENSES', BUNDLED.map(licenseOf).join('\n'));
for (const { path, text } of outputFiles) publish(path, text, text.startsWith('#!') ? 0o755 : 0o644);
