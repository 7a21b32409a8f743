// The library's sockets and timers are unreferenced, so that an idle client lets the process exit. This timer is
// referenced instead, for as long as somebody waits or a lease is being renewed.
import { clearInterval, setInterval } from './time.js';

/** How long the timer outlives its use. Setting and clearing it for each lock is measurably slow. */
const LINGER = 1000;

let reasons = 0;
let timer: NodeJS.Timeout | undefined;

function stopIfUnused(): void {
  if (reasons > 0) return;
  clearInterval(timer);
  timer = undefined;
}

/** Counts one more reason for the process to go on, or one fewer. */
export function countKeepAlive(change: 1 | -1): void {
  reasons += change;
  if (reasons === 0) timer!.unref();
  else if (reasons === change) (timer ??= setInterval(stopIfUnused, LINGER)).ref();
}
