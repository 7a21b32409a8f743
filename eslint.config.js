import js from '@eslint/js';
import { defineConfig, globalIgnores } from 'eslint/config';
import globals from 'globals';
import tseslint from 'typescript-eslint';

const TIMERS = ['Timeout', 'Interval', 'Immediate'].flatMap((kind) => [`set${kind}`, `clear${kind}`]);
const message = 'Take it from src/util/time.ts, which fake timers do not stop.';

export default defineConfig(
  globalIgnores(['**/dist/', '**/.cache/', '**/target/', 'site/']),
  js.configs.recommended,
  tseslint.configs.recommended,
  { languageOptions: { globals: globals.node } },
  {
    files: ['src/**/*.ts'],
    extends: [tseslint.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      // A default method names the parameters that its overrides use.
      '@typescript-eslint/no-unused-vars': ['error', { argsIgnorePattern: '^_' }],
      // An abort rejects with its signal's reason and a callback's error passes through, whatever they are.
      '@typescript-eslint/prefer-promise-reject-errors': 'off',
    },
  },
  {
    files: ['src/**/*.ts'],
    // The command line is a process of its own, in which nobody installs fake timers.
    ignores: ['src/util/time.ts', 'src/cli/**'],
    rules: {
      'no-restricted-globals': [
        'error',
        ...[...TIMERS, 'queueMicrotask', 'performance'].map((name) => ({ name, message })),
      ],
      'no-restricted-imports': [
        'error',
        {
          paths: [{ name: 'node:process', importNames: ['nextTick', 'hrtime'], message }],
          patterns: [{ regex: '^(node:)?(timers|perf_hooks)', message }],
        },
      ],
      'no-restricted-properties': [
        'error',
        ...['process.nextTick', 'process.hrtime', 'Date.now', 'AbortSignal.timeout']
          .map((path) => path.split('.'))
          .map(([object, property]) => ({ object, property, message })),
      ],
    },
  },
);
