// Four pods fire the same 50 ms job every second, 100 ms apart. A plain lock would let all four run it.
import { onStage, times } from '../stage.js';

await onStage(async ({ redis, start }) => {
  const pods = await times(4, (pod) =>
    start<{ tick: number; ran: boolean }>(new URL('pod.ts', import.meta.url), { LATENESS: `${pod * 100}` }),
  );
  const nextFirings = (from: number) => Promise.all(pods.map((pod) => pod.next(({ tick }) => tick >= from)));

  for (let shown = 0, from = 0; shown < 3;) {
    const firings = await nextFirings(from);
    const tick = Math.max(...firings.map((firing) => firing.tick));
    from = tick + 1;
    if (firings.some((firing) => firing.tick !== tick)) continue; // Some pod was not up yet.
    const runs = (await redis.lrange('reports', 0, -1)).filter((report) => Number(report) === tick);
    const skips = firings.filter(({ ran }) => !ran);
    console.log(`Tick ${new Date(tick).toISOString()}: ${runs.length} ran, ${skips.length} skipped`);
    shown++;
  }
});
