// Installs the package as a user would, from a copy of the working tree that has never been built.
import { execFile } from 'node:child_process';
import { cpSync, existsSync, mkdtempSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { startRedis } from '../../dev/redis-server.js';

const ROOT = resolve(import.meta.dirname, '../..');
const scratch = mkdtempSync(join(tmpdir(), 'latchwork-package-'));
const repository = join(scratch, 'repository');
const tool = (name) => join(ROOT, 'node_modules/.bin', name);
let server, tarball, packedFiles;

function run(cwd, program, ...args) {
  const env = { ...process.env, REDIS_URL: server.url, npm_config_audit: 'false', npm_config_fund: 'false' };
  return new Promise((resolve, reject) => {
    execFile(program, args, { cwd, env, timeout: 540_000 }, (error, stdout) =>
      error ? reject(new Error(`${error.message}\n${stdout}`)) : resolve(stdout),
    );
  });
}

beforeAll(async () => {
  server = await startRedis();
  const files = await run(ROOT, 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard');
  for (const file of files.split('\0').filter((file) => file && existsSync(join(ROOT, file)))) {
    cpSync(join(ROOT, file), join(repository, file));
  }
  const git = (...args) =>
    run(repository, 'git', '-c', 'user.name=test', '-c', 'user.email=test@example.com', ...args);
  await git('init');
  await git('add', '.');
  await git('commit', '--no-gpg-sign', '--no-verify', '--message', 'Snapshot');

  symlinkSync(join(ROOT, 'node_modules'), join(repository, 'node_modules'));
  const [packed] = JSON.parse(await run(repository, 'npm', 'pack', '--json', '--foreground-scripts=false'));
  tarball = join(repository, packed.filename);
  packedFiles = packed.files.map(({ path }) => path);
});

afterAll(async () => {
  await server?.stop();
  rmSync(scratch, { recursive: true, force: true });
});

describe('the tarball', () => {
  test('holds the build, its licence and nothing else', () => {
    expect(packedFiles.filter((file) => !/^dist\/.*\.d\.m?ts$/.test(file)).sort()).toEqual([
      'LICENSE',
      'README.md',
      'dist/THIRD-PARTY-LICENSES',
      'dist/cli-guard.js',
      'dist/cli.js',
      'dist/index.js',
      'dist/nestjs.js',
      'dist/nestjs.mjs',
      'dist/opentelemetry.js',
      'dist/package.json',
      'dist/testing.js',
      'package.json',
    ]);
    const read = (file) => readFileSync(join(repository, 'dist', file), 'utf8');
    for (const file of ['cli.js', 'nestjs.js', 'nestjs.mjs', 'testing.js']) {
      expect(read(file)).toContain('"./index.js"');
      expect(read(file)).not.toContain('promiseHooks');
    }
  });

  test('passes publint', async () => {
    expect(await run(scratch, tool('publint'), 'run', tarball, '--strict', '--level', 'warning')).toContain(
      'All good',
    );
  });

  test('passes arethetypeswrong', async () => {
    expect(await run(scratch, tool('attw'), tarball)).toContain('No problems found');
  });
});

describe.for([
  { source: 'the tarball', spec: () => tarball, ioredis: '5.3.0', nest: 11 },
  { source: 'a git URL', spec: () => `git+file://${repository}`, ioredis: 6, nest: 12 },
])('installed from $source, beside ioredis $ioredis', ({ spec, ioredis, nest }) => {
  const project = join(scratch, `project-${ioredis}`);
  const installed = (name) => join(project, 'node_modules/.bin', name);

  beforeAll(async () => {
    cpSync(join(import.meta.dirname, 'consumer'), project, { recursive: true });
    for (const copy of ['types.mts', 'types.cts']) cpSync(join(project, 'types.ts'), join(project, copy));
    await run(project, 'npm', 'init', '--yes');
    await run(project, 'npm', 'install', spec(), `ioredis@${ioredis}`, 'jest@30', '@types/node@20');
  });

  test.for(['import.mjs', 'require.cjs'])('%s locks, re-enters and exits', async (file) => {
    expect(await run(project, process.execPath, file)).toBe('2\n');
  });

  test('Jest needs no configuration', async () => {
    const report = JSON.parse(await run(project, installed('jest'), '--json'));
    expect(report).toMatchObject({ success: true, numPassedTests: 6 });
  });

  test.for([
    '--module nodenext types.mts types.cts',
    '--module esnext --moduleResolution bundler --experimentalDecorators types.ts',
  ])('the types check with %s', async (options) => {
    const strict = '--noEmit --strict --target es2022 --types node';
    expect(await run(project, tool('tsc'), ...`${strict} ${options}`.split(' '))).toBe('');
  });

  test('the command line runs', async () => {
    const latchwork = installed('latchwork');
    const shown = await run(project, latchwork, 'run', 'bin', '--', latchwork, 'inspect', 'bin', '--json');
    expect(JSON.parse(shown)).toMatchObject({ name: 'bin', holders: [{ holdCount: 1 }] });
  });

  // Last, so that all above has run without the optional peers.
  describe(`with Nest ${nest} and OpenTelemetry`, () => {
    const folder = join(project, 'integrations');

    beforeAll(async () => {
      for (const peer of ['@nestjs', '@opentelemetry/api', 'rxjs'])
        expect(existsSync(join(project, 'node_modules', peer))).toBe(false);
      cpSync(join(import.meta.dirname, 'integrations'), folder, { recursive: true });
      for (const copy of ['app.mts', 'app.cts']) cpSync(join(folder, 'app.ts'), join(folder, copy));
      const peers = [
        `@nestjs/common@${nest}`,
        `@nestjs/core@${nest}`,
        '@opentelemetry/api',
        'reflect-metadata',
        'rxjs',
      ];
      await run(project, 'npm', 'install', ...peers);
      const options =
        '--strict --target es2022 --types node --module nodenext --experimentalDecorators --emitDecoratorMetadata';
      await run(folder, tool('tsc'), ...options.split(' '), 'app.mts', 'app.cts');
    });

    test.for(['app.mjs', 'app.cjs'])('%s uses every entry point, and exits', async (file) => {
      expect(await run(folder, process.execPath, file)).toBe('locked: true\n');
    });
  });
});
