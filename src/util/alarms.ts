import { clearInterval, clearTimeout, now, setInterval, setTimeout } from './time.js';

const LONGEST_TIMER = 2 ** 31 - 1;
/** How long each timer here outlives its use. Setting and clearing it for each lock is measurably slow. */
const LINGER = 50;
const KEEP_ALIVE_LINGER = 1000;

// The library's sockets and timers are unreferenced, so that an idle client lets the process exit. This timer is
// referenced instead, for as long as somebody waits or a lease is being renewed.
let reasons = 0;
let keepAliveTimer: NodeJS.Timeout | undefined;

function stopIfUnused(): void {
  if (reasons > 0) return;
  clearInterval(keepAliveTimer);
  keepAliveTimer = undefined;
}

/** Counts one more reason for the process to go on, or one fewer. */
function countKeepAlive(change: 1 | -1): void {
  reasons += change;
  if (reasons === 0) keepAliveTimer!.unref();
  else if (reasons === change) (keepAliveTimer ??= setInterval(stopIfUnused, KEEP_ALIVE_LINGER)).ref();
}

/** Something that has a deadline. */
export abstract class Alarm {
  dueAt = 0;
  /** Its index in the heap, or -1 when it is not set. */
  position = -1;
  private keepsAlive = false;

  abstract ring(): void;

  /** Whether the process must go on for its sake. Being set is not enough for that. */
  protected keepAlive(wanted: boolean): void {
    if (wanted !== this.keepsAlive) countKeepAlive(wanted ? 1 : -1);
    this.keepsAlive = wanted;
  }
}

/** Every deadline of a client, in a binary heap behind one timer. */
export class Alarms {
  private readonly heap: Alarm[] = [];
  private timer: NodeJS.Timeout | undefined;
  private timerAt = Infinity;
  private lingering = false;

  set(alarm: Alarm, dueAt: number): void {
    alarm.dueAt = dueAt;
    this.sift(alarm, alarm.position < 0 ? this.heap.length : alarm.position);
    if (dueAt < this.timerAt) this.arm(dueAt);
  }

  clear(alarm: Alarm): void {
    if (alarm.position < 0) return;
    const last = this.heap.pop()!;
    if (last !== alarm) this.sift(last, alarm.position);
    alarm.position = -1;
    if (this.heap.length > 0 || this.lingering) return;
    this.arm(Math.min(this.timerAt, now() + LINGER));
    this.lingering = true;
  }

  /** Puts `alarm` where it belongs in the heap, starting from the index `from`. */
  private sift(alarm: Alarm, from: number): void {
    const { heap } = this;
    let at = from;
    while (at > 0 && heap[(at - 1) >> 1]!.dueAt > alarm.dueAt) at = this.move((at - 1) >> 1, at);
    for (let child = 2 * at + 1; at >= from && child < heap.length; child = 2 * at + 1) {
      if (child + 1 < heap.length && heap[child + 1]!.dueAt < heap[child]!.dueAt) child++;
      if (heap[child]!.dueAt >= alarm.dueAt) break;
      at = this.move(child, at);
    }
    heap[at] = alarm;
    alarm.position = at;
  }

  private move(from: number, to: number): number {
    (this.heap[to] = this.heap[from]!).position = to;
    return from;
  }

  private arm(at: number): void {
    clearTimeout(this.timer);
    this.timerAt = at;
    const delay = Math.min(Math.max(Math.ceil(at - now()), 1), LONGEST_TIMER);
    this.timer = setTimeout(() => this.fire(), delay).unref();
  }

  private fire(): void {
    const time = now();
    // Neither `set` nor `clear` touches the timer while alarms ring.
    this.timerAt = -Infinity;
    this.lingering = true;
    for (let alarm = this.heap[0]; alarm && alarm.dueAt <= time; alarm = this.heap[0]) {
      this.clear(alarm);
      alarm.ring();
    }
    this.timerAt = Infinity;
    this.lingering = false;
    if (this.heap[0]) this.arm(this.heap[0].dueAt);
  }
}
