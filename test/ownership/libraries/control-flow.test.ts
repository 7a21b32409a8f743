// The rule under libraries that run an application's callbacks.
import 'reflect-metadata';
import { InterceptorsConsumer } from '@nestjs/core/interceptors/interceptors-consumer.js';
import { context } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import { BasicTracerProvider } from '@opentelemetry/sdk-trace-base';
import { Mutex } from 'async-mutex';
import EventEmitter2 from 'eventemitter2';
import fastq from 'fastq';
import { DistributedLock } from 'latchwork';
import pLimit from 'p-limit';
import pLimit3 from 'p-limit-3';
import pMap from 'p-map';
import PQueue from 'p-queue';
import PQueue8 from 'p-queue-8';
import pRetry from 'p-retry';
import pTimeout from 'p-timeout';
import * as rx from 'rxjs';
import { __awaiter } from 'tslib';
import { describe } from 'vitest';
import { enters, io, needsBind, noop, thrice, timer, waits } from '../scenes.js';

/** An async function as TypeScript compiles it for old targets. */
const downlevel = (generator) => __awaiter(undefined, undefined, undefined, generator);
const addTo = (queue) => (job) => queue.add(job);

const QUEUES = {
  'p-queue 8': () => addTo(new PQueue8({ concurrency: 1 })),
  'p-queue 9': () => addTo(new PQueue({ concurrency: 1 })),
  'p-limit 3': () => pLimit3(1),
  'p-limit 7': () => pLimit(1),
  fastq: () => fastq.promise((job) => job(), 1).push,
  concatMap() {
    const jobs = new rx.Subject<{ job; done }>();
    jobs.pipe(rx.concatMap(({ job, done }) => job().then(done))).subscribe();
    return (job) => new Promise((done) => jobs.next({ job, done }));
  },
};

describe('a call waits', () => {
  for (const [title, makeQueue] of Object.entries(QUEUES)) {
    const body = async ({ enqueue, audit }) => {
      setTimeout(() => enqueue(audit), 5);
      await enqueue(() => timer(20));
      await timer();
    };
    waits(`as a stranger's job behind the holder's in ${title}`, body, {
      prepare: () => ({ enqueue: makeQueue() }),
    });
  }

  waits('as a decorated listener of EventEmitter2', async ({ bus }) => (bus.emit('change'), await io()), {
    prepare({ client, name, add, counted }) {
      const { value: listener } = DistributedLock({ client, name })({}, 'onChange', { value: add });
      return { bus: new EventEmitter2().on('change', () => counted(listener)) };
    },
  });
  waits('after p-timeout has given up on it', async ({ audit }) => {
    await pTimeout(timer(20).then(audit), { milliseconds: 2 }).catch(noop);
    await timer(60);
  });
  waits('when a downlevelled function forgets it', ({ audit }) =>
    downlevel(function* () {
      void audit();
      yield timer();
    }),
  );
  for (const [title, forget] of Object.entries({ void: noop, catch: (call) => call.catch(noop) })) {
    const alone = ({ audit }) => pMap([50, 5], async (ms) => (forget(audit()), await timer(ms)));
    waits(`when p-map's mapper forgets it with ${title}`, alone, { calls: 2 });
    const beside = ({ audit, nested }) => pMap([1, 2, 3], async () => (forget(audit()), await nested()));
    waits(`when p-map's mapper forgets it with ${title}, and awaits another`, beside, { calls: 3 });
  }
});

describe('a call enters through', () => {
  const ofThree =
    (operator) =>
    ({ nested }) =>
      rx.lastValueFrom(rx.of(1, 2, 3).pipe(operator(nested)));

  enters('downlevelled functions', ({ nested }) =>
    downlevel(function* () {
      yield timer(1);
      yield downlevel(function* () {
        yield nested();
      });
    }),
  );
  enters('an active span', async ({ nested, start }) => {
    context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
    start.own(context, () => context.disable());
    const tracer = new BasicTracerProvider().getTracer('test');
    await tracer.startActiveSpan('span', (span) => nested().finally(() => span.end()));
  });
  enters('firstValueFrom', ({ nested }) => rx.firstValueFrom(rx.defer(nested)));
  enters('concatMap', ofThree(rx.concatMap), { calls: 3 });
  enters('mergeMap', ofThree(rx.mergeMap), { calls: 3 });
  enters('forkJoin, beside slower I/O', ({ nested }) => rx.lastValueFrom(rx.forkJoin([io(), nested()])));
  enters("Nest's interceptors", async ({ nested }) => {
    const interceptor = { intercept: (_, next) => next.handle().pipe(rx.tap(noop)) };
    const handler = async () => nested();
    const consumer = new InterceptorsConsumer();
    await rx.lastValueFrom(
      await consumer.intercept([interceptor, interceptor], [], {}, noop, handler, 'http'),
    );
  });
  enters('emitAsync', ({ nested }) => new EventEmitter2().on('e', nested).on('e', nested).emitAsync('e'), {
    calls: 2,
  });
  const failOnce = (nested) => async (attempt) => {
    await nested();
    if (attempt === 1) throw new Error('once more');
  };
  enters('p-retry', ({ nested }) => pRetry(failOnce(nested), { retries: 1, minTimeout: 1 }), { calls: 2 });
  const mapFive = ({ nested }) =>
    pMap([1, 2, 3, 4, 5], async (ms) => (await timer(ms), await nested()), { concurrency: 2 });
  enters('p-map', mapFive, { calls: 5 });
  enters('p-map, under a mutex', ({ nested, mutex }) => pMap([1, 2, 3], () => mutex.runExclusive(nested)), {
    calls: 3,
    prepare: () => ({ mutex: new Mutex() }),
  });
  enters('p-map, where a slower item takes no lock', ({ nested }) => pMap([nested, io], (job) => job()));
  for (const [title, make] of Object.entries({
    'p-limit 7': () => pLimit(2),
    'p-limit 3': () => pLimit3(1),
  })) {
    enters(title, ({ nested, limit }) => thrice(() => limit(nested)), {
      calls: 3,
      prepare: () => ({ limit: make() }),
    });
  }
  enters('p-queue', ({ nested }) => new PQueue({ concurrency: 1 }).add(nested));
  enters('p-queue, side by side', ({ nested }) => new PQueue().addAll([nested, nested]), { calls: 2 });
  enters('p-timeout', ({ nested }) => pTimeout(nested(), { milliseconds: 9000 }));
  enters('async-mutex', ({ nested, mutex }) => thrice(() => mutex.runExclusive(nested)), {
    calls: 3,
    prepare: () => ({ mutex: new Mutex() }),
  });
  enters('fastq', ({ nested }) => fastq.promise(nested, 1).push(1));
  for (const [title, Queue] of Object.entries({ 'p-queue 8': PQueue8, 'p-queue 9': PQueue })) {
    const body = ({ nested }) => new Queue({ concurrency: 1 }).addAll([nested, nested]);
    needsBind(`${title} as a second job, but only with client.bind`, body, { calls: 2 });
  }
});
