/**
 * Spans and metrics from a client's events.
 * @module latchwork/opentelemetry
 */
import { type MeterProvider, metrics, SpanStatusCode } from '@opentelemetry/api';
import { trace, type TracerProvider } from '@opentelemetry/api';
import type { Client, HoldEvent, LostEvent, WaitEvent } from '../index.js';

/** Options of {@link instrument}. */
export interface InstrumentOptions {
  /** The default is the global one. */
  tracerProvider?: TracerProvider;
  /** The default is the global one, which must be registered by now. */
  meterProvider?: MeterProvider;
}

type Phase = 'wait' | 'hold';

/** The SDK's default buckets are for milliseconds. */
const SECONDS = [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300];

/**
 * Records a span for each wait and each hold, under the span of the caller that asked for the lock, and their
 * durations by kind. Gives a function that stops it.
 */
export function instrument(client: Client, options: InstrumentOptions = {}): () => void {
  if (typeof client?.getLock !== 'function') throw new TypeError('client must be a Latchwork client');
  const { tracerProvider = trace, meterProvider = metrics, ...others } = options;
  const [unknown] = Object.keys(others);
  if (unknown !== undefined) throw new TypeError(`Unknown option ${JSON.stringify(unknown)}`);

  const tracer = tracerProvider.getTracer('latchwork');
  const meter = meterProvider.getMeter('latchwork');
  const inSeconds = { unit: 's', advice: { explicitBucketBoundaries: SECONDS } };
  const durations = {
    wait: meter.createHistogram('latchwork.wait.duration', { description: 'Time waited', ...inSeconds }),
    hold: meter.createHistogram('latchwork.hold.duration', { description: 'Time held', ...inSeconds }),
  };

  // An event comes when its phase has ended, in its caller's context. So the span is backdated.
  function record(phase: Phase, outcome: string, event: WaitEvent | HoldEvent, error?: Error): void {
    const duration = 'waitTime' in event ? event.waitTime : event.holdTime;
    // eslint-disable-next-line no-restricted-properties -- The SDK times the parent spans by this clock.
    const end = Date.now();
    // Names often hold ids, and each would be a time series of its own.
    const labels = { 'latchwork.kind': event.kind, 'latchwork.outcome': outcome };
    durations[phase].record(duration / 1000, labels);
    const attributes = { ...labels, 'latchwork.name': event.name };
    const span = tracer.startSpan(`latchwork.${phase}`, { startTime: end - duration, attributes });
    if (error) {
      span.recordException(error, end);
      span.setStatus({ code: SpanStatusCode.ERROR, message: error.message });
    }
    span.end(end);
  }

  const acquired = (event: WaitEvent): void => record('wait', 'acquired', event);
  const timeout = (event: WaitEvent): void => record('wait', 'timeout', event);
  const released = (event: HoldEvent): void => record('hold', 'released', event);
  const lost = (event: LostEvent): void => record('hold', 'lost', event, event.error);
  client.on('acquired', acquired).on('timeout', timeout).on('released', released).on('lost', lost);
  return () => {
    client.off('acquired', acquired).off('timeout', timeout).off('released', released).off('lost', lost);
  };
}
