import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    // Tests and the child processes that they start both run the bundle that users install.
    globalSetup: 'test/support/build.ts',
    server: { deps: { external: [/\/dist\//] } },
    testTimeout: 30_000,
    hookTimeout: 60_000,
    projects: [{ extends: true, test: { name: 'unit', include: ['test/*.test.ts', 'test/unit/**/*.test.ts'] } }],
  },
});
