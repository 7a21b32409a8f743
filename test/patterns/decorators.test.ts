import 'reflect-metadata';
import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import {
  DistributedLock,
  DuplicateCallError,
  LockLostError,
  LockTimeoutError,
  RejectDuplicates,
  currentHold,
} from 'latchwork';
import { beforeAll, describe, expect } from 'vitest';
import { compile, makeBuildDirectory } from '../support/compile.js';
import { LEASE, enter, expectBadInput, expectLoss, promptly, withResends } from '../support/primitives.js';
import { criticalSection, sleep, staysPending, test, times, until } from '../support/index.js';

const FIXTURES = ['services.ts', 'types.ts'].map((file) =>
  join(import.meta.dirname, '../fixtures/decorators', file),
);
const done = () => 'done';
const failure = new Error('mine');
const fail = () => Promise.reject(failure);

describe.for([
  ['standard decorators', {}],
  ['experimentalDecorators', { experimentalDecorators: true, emitDecoratorMetadata: true }],
] as const)('with %s', ([, compilerOptions]) => {
  let compiled;
  let fixture;
  const serviceOf = (client, name) => new (fixture.defineService(client, name))();

  beforeAll(async () => {
    compiled = compile(FIXTURES, compilerOptions);
    const directory = await makeBuildDirectory();
    await writeFile(join(directory, 'services.js'), compiled[0].javascript);
    fixture = await import(join(directory, 'services.js'));
    await rm(directory, { recursive: true });
  });

  test("ordinary uses compile, and a name function's parameters have the method's types", () => {
    expect(compiled.map(({ problems }) => problems).join('')).toBe('');
  });

  describe.concurrent('@DistributedLock', () => {
    test('admits one call at a time for a name, across instances and clients', async ({
      client,
      connect,
      name,
    }) => {
      const services = [client, client, connect()].map((each) => serviceOf(each, name));
      const [byId, fixed] = [criticalSection(), criticalSection()];
      await times(30, async (index) => {
        await services[index % 3].locked('a', () => byId.visit());
        await services[index % 3].fixedName(() => fixed.visit());
      });
      expect([byId, fixed]).toMatchObject(Array(2).fill({ peak: 1, visits: 30 }));
    });

    test('takes the ordinary lock of that name, and no other', async ({ client, connect, name }) => {
      const service = serviceOf(client, name);
      const hold = await connect().getLock(`${name}:a`).lock();
      const blocked = service.locked('a', done);
      expect(await promptly(service.locked('b', done))).toBe('done');
      expect(await staysPending(blocked)).toBe(true);
      await hold.unlock();
      expect(await promptly(blocked)).toBe('done');
    });

    test('passes on `this`, arguments, results and errors, and releases', async ({ client, redis, name }) => {
      const Service = fixture.defineService(client, name);
      const service = new Service();
      const echo = await service.echo(1, 'two');
      expect(echo.self).toBe(service);
      expect(echo).toMatchObject({ secret: 'secret', parts: [1, 'two'] });
      expect(await Service.shared('a', done)).toBe(Service);
      await expect(service.locked('a', fail)).rejects.toBe(failure);
      await expect(service.throwsAtOnce('a', 'not an Error')).rejects.toBe('not an Error');
      expect(await redis.exists(`${name}:a`, `${name}:1/two`)).toBe(0);
    });

    test('asks each instance for its client', async ({ client, connect, redis, name }) => {
      const Service = fixture.defineService(client, name);
      for (const keyPrefix of ['one:', 'two:']) {
        const service = new Service(connect({ keyPrefix }));
        expect(await service.injected('a', () => redis.keys(`*${name}:a`))).toEqual([
          `${keyPrefix}${name}:a`,
        ]);
      }
      await expectBadInput(() => new Service(null).injected('a', done));
    });

    test('nested methods re-enter, unless told not to', async ({ client, redis, name }) => {
      const service = serviceOf(client, name);
      const counts = await service.locked('a', () => service.impatient('a', () => redis.hvals(`${name}:a`)));
      expect(counts).toEqual(['2']);
      await expect(service.nonReentrant('a', () => service.nonReentrant('a', done))).rejects.toThrow(
        LockTimeoutError,
      );
    });

    test('waitTime and leaseTime apply, and the method reaches its signal', async ({
      client,
      connect,
      name,
    }) => {
      const service = serviceOf(client, name);
      await connect().getLock(`${name}:busy`).lock();
      await expect(service.impatient('busy', fail)).rejects.toThrow(LockTimeoutError);

      const overrun = service.leased('a', async () => {
        await sleep(1);
        await expectLoss(currentHold().signal);
      });
      await expect(overrun).rejects.toThrow(LockLostError);
    });

    test('currentHold is the innermost hold, and nothing outside', async ({ client, name }) => {
      const service = serviceOf(client, name);
      await service.locked('outer', async () => {
        const outer = currentHold();
        expect(
          await service.locked('inner', () => currentHold() !== outer && currentHold().signal.aborted),
        ).toBe(false);
        expect(await service.locked('inner', () => currentHold() === outer)).toBe(false);
        expect(currentHold()).toBe(outer);
      });
      expect(currentHold()).toBeUndefined();
    });

    test('with `fair`, calls queue in Redis', async ({ client, redis, name }) => {
      const service = serviceOf(client, name);
      const first = enter((fn) => service.fair('a', fn));
      await first.inside;
      const order: number[] = [];
      const rest = times(3, (index) => service.fair('a', () => order.push(index)));
      await until(async () => (await redis.llen(`redisson_lock_queue:{${name}:a}`)) === 3);
      await Promise.all([first.leave(), rest]);
      expect(order).toEqual([0, 1, 2]);
    });
  });

  describe.concurrent('@RejectDuplicates', () => {
    test('of simultaneous calls, one runs for each name', async ({ client, connect, name }) => {
      const services = [client, connect()].map((each) => serviceOf(each, name));
      let decided = 0;
      const work = () => (decided++, until(() => decided === 30));
      const outcomes = await times(30, (index) =>
        services[index % 2].submit(String(index % 3), work).catch((error) => (decided++, error)),
      );
      const refusals = outcomes.filter((outcome) => outcome instanceof DuplicateCallError);
      expect(refusals).toHaveLength(27);
      expect(refusals[0]).toMatchObject({
        code: 'DUPLICATE_CALL',
        objectName: expect.stringContaining(name),
      });
      expect(await services[0].submit('0', done)).toBe('done');
    });

    test('does not re-enter', async ({ client, name }) => {
      const service = serviceOf(client, name);
      await expect(service.submit('a', () => service.submit('a', done))).rejects.toThrow(DuplicateCallError);
    });

    test('`within` follows a success, and not a failure', async ({ client, connect, name }) => {
      const [service, other] = [client, connect()].map((each) => serviceOf(each, name));
      await expect(service.submitPerMinute('a', fail)).rejects.toBe(failure);
      expect(await other.submitPerMinute('a', done)).toEqual({ secret: 'secret', value: 'done' });
      await expect(service.submitPerMinute('a', done)).rejects.toThrow(DuplicateCallError);
      await expect(other.submitPerMinute('a', done)).rejects.toThrow(DuplicateCallError);
    });

    test('`within` counts from the start, and a longer call is still guarded', async ({ connect, name }) => {
      const service = serviceOf(connect({ watchdogTimeout: LEASE }), name);
      await service.submitPerHalfSecond('a', async () => {
        await sleep(LEASE + 100);
        expect(currentHold().signal.aborted).toBe(false);
        await expect(serviceOf(connect(), name).submitPerHalfSecond('a', done)).rejects.toThrow(
          DuplicateCallError,
        );
      });
      expect(await service.submitPerHalfSecond('a', done)).toBe('done');
      expect(await until(() => service.submitPerHalfSecond('a', done).catch(() => false))).toBe('done');
    });

    test('a resent claim is not its own duplicate', async ({ connect, proxy }) => {
      const client = connect({ redis: proxy.url });
      await withResends(proxy, async (name, resend) => {
        expect(await resend(() => serviceOf(client, name).submitPerMinute('a', done))).toMatchObject({
          value: 'done',
        });
      });
    });

    test('stacks on @DistributedLock', async ({ client, redis, name }) => {
      const held = await serviceOf(client, name).stacked('a', () =>
        redis.exists(`${name}:a`, `${name}:a:request`),
      );
      expect(held).toBe(2);
    });
  });

  describe.concurrent('both', () => {
    test.for(['taggedLock', 'taggedSubmit'])(
      '%s keeps its name and the metadata set above and below',
      async (method, { client, redis, name }) => {
        const service = serviceOf(client, name);
        const metadata = ['above', 'below'].map((key) => Reflect.getMetadata(key, service[method]));
        expect(metadata).toEqual(['above value', 'below value']);
        expect([service[method].name, service[method].length]).toEqual([method, 2]);
        expect(await service[method]('a', () => redis.exists(`${name}:a`))).toBe(1);
      },
    );

    test.for(['lockNamed', 'submitNamed'])(
      '%s refuses a name that is no use',
      async (method, { client, name }) => {
        const service = serviceOf(client, name);
        for (const useless of [undefined, null, '', {}, NaN, Promise.resolve(name), 'x'.repeat(1025)]) {
          await expectBadInput(() => service[method](useless, fail));
        }
        expect(await service[method](name, done)).toBe('done');
      },
    );

    test('refuse bad options without running the method', async ({ client, name }) => {
      const valid = { client, name };
      const cases = [
        ...[DistributedLock, RejectDuplicates].flatMap((decorator) =>
          [undefined, { client }, { name }, { client: {}, name }, { ...valid, key: name }].map((options) => [
            decorator,
            options,
          ]),
        ),
        ...[{ waitTime: -1 }, { leaseTime: 0 }, { fair: 'yes' }].map((bad) => [
          DistributedLock,
          { ...valid, ...bad },
        ]),
        [RejectDuplicates, { ...valid, within: 'soon' }],
      ];
      for (const [decorator, options] of cases) {
        await expectBadInput(() => fixture.decorateWith(decorator, options, fail).run());
      }
    });
  });
});
