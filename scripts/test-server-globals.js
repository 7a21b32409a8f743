// What the in-process server of `latchwork/testing` gets in place of globals. A test's fake timers must not move its
// clock, or leases would end there while their holders, on the real clock, still count on them.
import { pathToFileURL } from 'node:url';
import { epochTime, now } from '../src/util/time.ts';

const dateNow = () => Math.floor(epochTime(now()));
const moduleUrl = pathToFileURL(__filename).href;

export { dateNow as 'Date.now', moduleUrl as 'import.meta.url' };
