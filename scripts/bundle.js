// One CommonJS build serves `import`, `require` and Jest, so a process never loads two copies of the flow
// tracker or of the error classes. p-retry is ESM-only, which Jest cannot require: it is bundled.
import { mkdirSync, readdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { build } from 'esbuild';

const manifestOf = (directory) => JSON.parse(readFileSync(`${directory}/package.json`, 'utf8'));
const { version, dependencies, peerDependencies } = manifestOf('.');

/** The command line requires the library's bundle rather than holding a copy of it. */
const libraryBesideCli = {
  name: 'library-beside-cli',
  setup: (esbuild) =>
    esbuild.onResolve({ filter: /^\.\.\/index\.js$/ }, ({ resolveDir }) =>
      resolveDir.endsWith('cli') ? { path: './index.js', external: true } : undefined,
    ),
};

function licenceNotices(bundledFiles) {
  const packages = bundledFiles.flatMap((file) => file.match(/^.*node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? []);
  return [...new Set(packages)].sort().map((directory) => {
    const { name, version } = manifestOf(directory);
    const licence = readdirSync(directory).find((file) => /^licen[cs]e/i.test(file));
    if (!licence) throw new Error(`${name} is bundled but has no licence file`);
    return `${name} ${version}\n\n${readFileSync(`${directory}/${licence}`, 'utf8')}`;
  });
}

/** By renaming, so that a process which starts during a rebuild never reads half a file. */
function publish(path, contents, mode) {
  const draft = `${path}.${process.pid}`;
  writeFileSync(draft, contents, { mode });
  renameSync(draft, path);
}

const { outputFiles, metafile } = await build({
  entryPoints: { index: 'src/index.ts', cli: 'src/cli/main.ts' },
  outdir: 'dist',
  bundle: true,
  platform: 'node',
  target: 'node20',
  format: 'cjs',
  loader: { '.lua': 'text' },
  external: Object.keys({ ...dependencies, ...peerDependencies }),
  define: { PACKAGE_VERSION: JSON.stringify(version) },
  plugins: [libraryBesideCli],
  metafile: true,
  write: false,
});

mkdirSync('dist', { recursive: true });
publish('dist/package.json', '{ "type": "commonjs" }\n');
for (const { path, text } of outputFiles) publish(path, text, text.startsWith('#!') ? 0o755 : 0o644);
publish(
  'dist/THIRD-PARTY-NOTICES.txt',
  ['index.js includes code from these packages.\n', ...licenceNotices(Object.keys(metafile.inputs))].join(
    '\n---\n\n',
  ),
);
