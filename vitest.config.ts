import { defineConfig } from 'vitest/config';

/** These run pods of release 0.1.0 beside pods of the working tree. */
const TWO_BUILDS = 'test/compatibility/{mixed-pods,stored-data}.test.ts';

export default defineConfig({
  // For the few tests that import a source file.
  plugins: [
    {
      name: 'lua',
      transform: (text, id) => (id.endsWith('.lua') ? `export default ${JSON.stringify(text)}` : undefined),
    },
  ],
  test: {
    // Tests and the child processes that they start both run the bundle that users install.
    globalSetup: 'test/support/build.ts',
    server: { deps: { external: [/\/dist\//] } },
    // Tests mostly wait, so two cores can run two files.
    maxWorkers: '100%',
    testTimeout: 30_000,
    hookTimeout: 60_000,
    projects: [
      {
        extends: true,
        test: {
          name: 'topologies',
          include: ['test/topologies/*.test.ts'],
          // Each file starts many servers, and a starved Sentinel or Cluster fails over unasked.
          fileParallelism: false,
          testTimeout: 90_000,
        },
      },
      {
        extends: true,
        test: {
          name: 'servers',
          include: ['test/servers/*.test.ts'],
          fileParallelism: false,
          maxConcurrency: 16,
        },
      },
      {
        extends: true,
        test: {
          name: 'interop',
          include: ['test/interop/*.test.ts'],
          globalSetup: 'test/interop/support/build-driver.ts',
          // One worker runs every file, so they share a JVM and its servers.
          isolate: false,
          fileParallelism: false,
          maxConcurrency: 12,
          testTimeout: 60_000,
        },
      },
      {
        extends: true,
        test: {
          name: 'package',
          include: ['test/package/*.test.ts'],
          testTimeout: 120_000,
          // An install from a git URL first installs every development dependency.
          hookTimeout: 600_000,
        },
      },
      {
        extends: true,
        test: { name: 'ownership', include: ['test/ownership/libraries/*.test.ts'] },
      },
      { extends: true, test: { name: 'docs', include: ['test/docs/*.test.ts'] } },
      { extends: true, test: { name: 'integrations', include: ['test/integrations/*.test.ts'] } },
      { extends: true, test: { name: 'compatibility', include: [TWO_BUILDS] } },
      {
        extends: true,
        test: {
          name: 'unit',
          include: ['test/**/*.test.ts'],
          exclude: [
            'test/{ownership/libraries,topologies,servers,interop,package,integrations,docs}/**',
            TWO_BUILDS,
          ],
        },
      },
    ],
  },
});
