import { isDate } from 'node:util/types';

/** As milliseconds this is in 1973, and as seconds in the year 5138. */
const EARLIEST_TICK = 1e11;

const WHAT_TO_PASS =
  'Pass the scheduled time, which is the same on every pod, as a Date or epoch milliseconds: the `date` that ' +
  "node-cron gives a job, or Math.round(Date.now() / period) * period. If there is none, use { within: '50s' }.";

export function checkTick(tick: unknown): number {
  const time = isDate(tick) ? tick.getTime() : tick;
  if (typeof time !== 'number') throw new TypeError(`tick is neither a Date nor a number. ${WHAT_TO_PASS}`);
  if (!Number.isFinite(time) || time <= 0) throw new RangeError(`tick ${time} is no time. ${WHAT_TO_PASS}`);
  if (time < EARLIEST_TICK) {
    throw new RangeError(`tick ${time} seems to be in seconds: multiply it by 1000. ${WHAT_TO_PASS}`);
  }
  if (time % 1000 !== 0) {
    throw new RangeError(
      `tick ${time} is not a whole second, so it may be the present time. ${WHAT_TO_PASS}`,
    );
  }
  return time;
}

export function tickTooFarAhead(): RangeError {
  return new RangeError(
    "tick is more than 10 minutes ahead of Redis's clock, and would stop every run until then. " +
      `Check its unit, its time zone and both clocks. ${WHAT_TO_PASS}`,
  );
}
