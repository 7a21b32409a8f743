// One CommonJS build serves `import`, `require` and Jest, so a process never loads two copies of the flow
// tracker or of the error classes.
import { mkdirSync, readdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { build } from 'esbuild';

const { version, dependencies, peerDependencies } = JSON.parse(readFileSync('package.json', 'utf8'));

const LUA = 'node_modules/lua-redis-wasm';
const BUNDLED = ['p-retry', 'is-network-error', 'devalue', 'quick-lru'];

function licenseOf(name) {
  const file = readdirSync(`node_modules/${name}`).find((each) => /^licen[cs]e/i.test(each));
  return `${name}\n\n${readFileSync(`node_modules/${name}/${file}`, 'utf8')}`;
}

/** The other entry points require the library's bundle rather than holding a copy of it. */
const libraryBeside = {
  name: 'library-beside',
  setup: (esbuild) =>
    esbuild.onResolve({ filter: /^(\.\.\/)+index\.js$/ }, ({ resolveDir, path }) =>
      resolve(resolveDir, path) === resolve('src/index.js')
        ? { path: './index.js', external: true }
        : undefined,
    ),
};

/** By renaming, so that a process which starts during a rebuild never reads half a file. */
function publish(path, contents, mode) {
  const draft = `${path}.${process.pid}`;
  writeFileSync(draft, contents, { mode });
  renameSync(draft, path);
}

const common = {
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
  plugins: [libraryBeside],
  write: false,
};

const library = await build({
  ...common,
  entryPoints: {
    index: 'src/index.ts',
    cli: 'src/cli/main.ts',
    'cli-guard': 'src/cli/processes/guard.ts',
    nestjs: 'src/integrations/nestjs/index.ts',
    opentelemetry: 'src/integrations/opentelemetry.ts',
  },
});

// Nest 12 is an ES module. Under tsx a `require` of it gives a second copy, and in Jest an error.
const nestModule = await build({
  ...common,
  entryPoints: { nestjs: 'src/integrations/nestjs/index.ts' },
  format: 'esm',
  outExtension: { '.js': '.mjs' },
});

// The server is bundled. As a package it cannot be installed beside ioredis 6, and it loads Lua with an `import()`
// that Jest refuses. The browser build of its Lua has an import that can be bundled.
const testing = await build({
  ...common,
  entryPoints: { testing: 'src/integrations/testing.ts' },
  alias: {
    'lua-redis-wasm': `./${LUA}/dist/index.browser.mjs`,
    'redis_lua.wasm': `./${LUA}/dist/redis_lua.wasm`,
  },
  loader: { '.wasm': 'binary' },
  supported: { 'dynamic-import': false },
  inject: [...common.inject, 'scripts/test-server-globals.js'],
});

mkdirSync('dist', { recursive: true });
publish('dist/package.json', '{ "type": "commonjs" }\n');
publish(
  'dist/THIRD-PARTY-LICENSES',
  [...BUNDLED.map(licenseOf), readFileSync(`${LUA}/THIRD_PARTY_NOTICES.md`, 'utf8')].join('\n'),
);
for (const { path, text } of [library, nestModule, testing].flatMap((each) => each.outputFiles))
  publish(path, text, text.startsWith('#!') ? 0o755 : 0o644);
