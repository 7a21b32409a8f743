/* eslint-disable @typescript-eslint/no-require-imports */
const checkExclusion = require('./exclusion.cjs');

const [tool, when] = process.argv.slice(2);
if (when === 'after') require('latchwork');
if (tool === 'sinon') require('sinon').useFakeTimers();
else require('node:test').mock.timers.enable();
const fake = process.nextTick;
checkExclusion(require('latchwork')).then(() =>
  console.log(process.nextTick === fake ? 'ok' : 'not restored'),
);
