import { context, SpanStatusCode, trace } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import {
  BasicTracerProvider,
  InMemorySpanExporter,
  SimpleSpanProcessor,
} from '@opentelemetry/sdk-trace-base';
import { instrument } from 'latchwork/opentelemetry';
import { beforeEach, expect } from 'vitest';
import { aborted, sleep, test, times } from '../support/index.js';

class OnDemandReader extends MetricReader {
  async onForceFlush() {}
  async onShutdown() {}
}

const exporter = new InMemorySpanExporter();
context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
trace.setGlobalTracerProvider(
  new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }),
);
beforeEach(() => exporter.reset());

const milliseconds = ([seconds, nanoseconds]) => seconds * 1e3 + nanoseconds / 1e6;
const summary = ({ name, attributes }) => `${name} ${attributes['latchwork.outcome']}`;

/** Runs `fn` in a trace of its own, and gives that trace's span. */
const request = (fn) =>
  trace.getTracer('test').startActiveSpan('request', { root: true }, async (span) => {
    await fn();
    return span;
  });
const childrenOf = (parent) =>
  exporter
    .getFinishedSpans()
    .filter((span) => span.parentSpanContext?.spanId === parent.spanContext().spanId);

const KINDS = {
  lock: (client, name, work) => client.getLock(name).withLock(work),
  fair: (client, name, work) => client.getFairLock(name).withLock(work),
  write: (client, name, work) => client.getReadWriteLock(name).writeLock().withLock(work),
  multi: (client, name, work) => client.getMultiLock(`${name}-a`, `${name}-b`).withLock(work),
  semaphore: (client, name, work) => client.getSemaphore(name, { permits: 1 }).withPermit(work),
};

test.for(Object.keys(KINDS))(
  'each contender for a %s is the parent of its own spans',
  async (kind, { connect, name }) => {
    const clients = [connect(), connect()];
    for (const client of clients) instrument(client);
    const worked = [];
    const requests = await times(6, (at) =>
      request(() =>
        KINDS[kind](clients[at % 2], name, async () => {
          await sleep(10);
          worked[at] = Date.now();
          await sleep(10);
        }),
      ),
    );
    for (const [at, parent] of requests.entries()) {
      const [wait, hold] = childrenOf(parent);
      expect(childrenOf(parent).map(summary)).toEqual(['latchwork.wait acquired', 'latchwork.hold released']);
      expect(hold.attributes).toMatchObject({
        'latchwork.kind': kind,
        'latchwork.name': expect.stringContaining(name),
      });
      const moments = [wait.endTime, hold.startTime, hold.endTime].map(milliseconds);
      expect(moments.map((moment) => moment < worked[at])).toEqual([true, true, false]);
    }
    expect(exporter.getFinishedSpans()).toHaveLength(12);
  },
);

test('a timeout is no error, and a loss is one in the holder’s trace', async ({ client, connect, name }) => {
  instrument(client);
  let hold;
  const holder = await request(async () => void (hold = await client.getLock(name).lock()));
  const refused = await request(() => client.detach(() => client.getLock(name).tryLock({ waitTime: 50 })));
  await request(() => connect().forceUnlock(name));
  await aborted(hold.signal);

  expect(childrenOf(refused).map(summary)).toEqual(['latchwork.wait timeout']);
  expect(childrenOf(refused)[0].status.code).toBe(SpanStatusCode.UNSET);
  expect(milliseconds(childrenOf(refused)[0].duration)).toBeGreaterThan(45);
  expect(childrenOf(holder).map(summary)).toEqual(['latchwork.wait acquired', 'latchwork.hold lost']);
  expect(childrenOf(holder)[1]).toMatchObject({
    status: { code: SpanStatusCode.ERROR },
    events: [{ name: 'exception' }],
  });
});

test('metrics are in seconds and by kind, whatever the names, until it is stopped', async ({
  client,
  name,
}) => {
  const reader = new OnDemandReader();
  const stop = instrument(client, { meterProvider: new MeterProvider({ readers: [reader] }) });
  await times(20, (at) => client.getLock(`${name}-${at}`).withLock(() => sleep(20)));
  stop();
  await client.getFairLock(name).withLock(() => {});

  const [{ metrics }] = (await reader.collect()).resourceMetrics.scopeMetrics;
  const series = metrics.flatMap(({ descriptor, dataPoints }) =>
    dataPoints.map(({ attributes, value }) => [descriptor.name, attributes, value.count]),
  );
  expect(series).toEqual([
    ['latchwork.wait.duration', { 'latchwork.kind': 'lock', 'latchwork.outcome': 'acquired' }, 20],
    ['latchwork.hold.duration', { 'latchwork.kind': 'lock', 'latchwork.outcome': 'released' }, 20],
  ]);
  expect(metrics[1].dataPoints[0].value.min).toSatisfy((seconds) => seconds > 0.015 && seconds < 15);
});

test('refuses bad input', ({ client }) => {
  expect(() => instrument({})).toThrow('client');
  expect(() => instrument(client, { tracer: {} })).toThrow('"tracer"');
});
