import 'reflect-metadata';
import { fileURLToPath } from 'node:url';
import { Catch, Controller, Injectable, Module, Param, Post, Scope } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import { Queue } from 'bullmq';
import { Client, ClientClosedError, currentHold } from 'latchwork';
import { DistributedLock, Idempotent, LatchworkModule, RejectDuplicates } from 'latchwork/nestjs';
import { describe, expect } from 'vitest';
import { criticalSection, sleep, test, times, until } from '../support/index.js';

@Injectable()
class Stock {
  @DistributedLock({ name: (name) => name })
  async locked(_name, work) {
    return await work();
  }
}

@Controller()
class Routes {
  runs = 0;

  constructor(readonly client: Client) {}

  @Post('locked/:name')
  @DistributedLock({ name: (name) => name, waitTime: 200 })
  async locked(@Param('name') name: string) {
    return name;
  }

  @RejectDuplicates({ name: (name) => name, within: '1m' })
  @Post('once/:name')
  async once(@Param('name') name: string) {
    return name;
  }

  @Post('pay/:name/:amount')
  @Idempotent({ name: (name) => name, fingerprint: (_name, amount) => amount })
  async pay(@Param('name') name: string, @Param('amount') amount: string) {
    return { name, amount, run: ++this.runs };
  }

  @Post('fault')
  fault() {
    return this.client.getLock('never-taken').unlock();
  }
}

async function boot(start, options, metadata = {}) {
  const imports = [LatchworkModule.forRoot(options), ...(metadata.imports ?? [])];
  const module = await Test.createTestingModule({ ...metadata, imports }).compile();
  return start.own(module.createNestApplication({ logger: false }), (app) => app.close());
}

async function serve(start, options, ...filters) {
  const app = await boot(start, options, { controllers: [Routes] });
  await app.useGlobalFilters(...filters).listen(0, '127.0.0.1');
  const url = await app.getUrl();
  return async (path) => {
    const response = await fetch(`${url}/${path}`, { method: 'POST' });
    return { status: response.status, body: await response.text() };
  };
}

test('pods share a queue and a schedule, and SIGTERM fails none of 300 jobs', async ({ start }) => {
  const server = await start.server();
  const redis = start.raw(server.url);
  const connection = { host: '127.0.0.1', port: server.port };
  const queue = start.own(new Queue('payments', { connection }), (queue) => queue.close());
  const env = {
    REDIS_URL: server.url,
    TSX_TSCONFIG_PATH: fileURLToPath(new URL('tsconfig.json', import.meta.url)),
  };
  const pods = [0, 1].map(() => start.child(new URL('nestjs-worker.ts', import.meta.url), { env }));
  await Promise.all(pods.map((pod) => pod.next()));

  await queue.addBulk(Array.from({ length: 300 }, (_, at) => ({ name: 'pay', data: { account: at % 2 } })));
  await until(async () => (await queue.getCompletedCount()) >= 10);
  expect(await pods[0].kill('SIGTERM')).toEqual({ code: null, signal: 'SIGTERM' });
  expect(await queue.getWaitingCount()).toBeGreaterThan(0);
  await until(async () => (await queue.getJobCountByTypes('completed', 'failed')) === 300, 20_000);
  await pods[1].kill('SIGTERM');

  expect(await queue.getFailedCount()).toBe(0);
  expect(await redis.mget('balance:0', 'balance:1', 'audited', 'reports')).toEqual([
    '150',
    '150',
    '300',
    '1',
  ]);
  expect(await redis.keys('lock:*')).toEqual([]);
  expect(pods.map((pod) => pod.output)).toEqual(['', '']);
}, 60_000);

describe('the client', () => {
  test('is each application’s own, for a provider of any scope or origin', async ({
    start,
    server,
    redis,
    name,
  }) => {
    class Subclass extends Stock {}
    const providers = () => [
      Stock,
      Subclass,
      { provide: 'request', useClass: Stock, scope: Scope.REQUEST },
      { provide: 'transient', useClass: Stock, scope: Scope.TRANSIENT },
      { provide: 'factory', useFactory: () => new Stock() },
      { provide: 'value', useValue: new Stock() },
    ];
    const open = async (keyPrefix) =>
      (await boot(start, { redis: server.url, keyPrefix }, { providers: providers() })).init();
    const apps = { 'a:': await open('a:'), 'b:': await open('b:') };
    for (const [prefix, app] of Object.entries(apps)) {
      for (const token of [Stock, Subclass, 'request', 'transient', 'factory', 'value']) {
        const stock = await app.resolve(token);
        expect(await stock.locked(name, () => redis.keys(`?:${name}`))).toEqual([prefix + name]);
      }
      await app.close();
    }
  });

  test('excludes across applications, and re-enters within one', async ({ start, server, name }) => {
    const stocks = await times(2, async () =>
      (await boot(start, { redis: server.url }, { providers: [Stock] })).get(Stock),
    );
    const section = criticalSection();
    await times(20, (at) =>
      stocks[at % 2].locked(name, () => stocks[at % 2].locked(name, () => section.visit(1))),
    );
    expect(section).toMatchObject({ peak: 1, visits: 20 });
  });

  test('takes options from another provider', async ({ start, server, redis, name }) => {
    @Module({ providers: [{ provide: 'url', useValue: server.url }], exports: ['url'] })
    class Config {}
    const useFactory = async (url) => ({ redis: url });
    const imports = [LatchworkModule.forRootAsync({ imports: [Config], inject: ['url'], useFactory })];
    const app = start.own(await Test.createTestingModule({ imports }).compile(), (app) => app.close());
    expect(
      await app
        .get(Client)
        .getLock(name)
        .withLock(() => redis.exists(name)),
    ).toBe(1);
  });

  test('serves other modules’ last hooks, lets a holder finish, and then closes', async ({
    start,
    server,
    name,
  }) => {
    const done = [];
    @Module({ providers: [Stock] })
    class Feature {
      constructor(readonly stock: Stock) {}
      onApplicationShutdown() {
        return this.stock.locked(`${name}-last`, () => done.push('hook'));
      }
    }
    const app = await (await boot(start, { redis: server.url }, { imports: [Feature] })).init();
    const stock = app.get(Stock);
    const holder = stock.locked(name, () => sleep(300).then(() => done.push(currentHold().signal.aborted)));
    await until(() => app.get(Client).inspect(name));
    await app.close();
    expect(done).toEqual(['hook', false]);
    await holder;
    await expect(stock.locked(name, () => {})).rejects.toThrow(ClientClosedError);
  });

  test('can be given to a decorator, and is asked for where there is none', async ({ client, name }) => {
    class Plain {
      @DistributedLock({ client, name })
      static async run() {
        return client.getLock(name).isLocked();
      }
    }
    expect(await Plain.run()).toBe(true);
    await expect(new Stock().locked(name, () => {})).rejects.toThrow('imports LatchworkModule');
    expect(() => DistributedLock({ name })(Plain, 'run', {})).toThrow('static method');
    expect(() => DistributedLock({ name, wait: 1 })).toThrow(TypeError);
    expect(() => DistributedLock()).toThrow(TypeError);
  });

  test.for([{ grace: 'soon' }, { httpErrors: 0 }, { reddis: '' }, 'redis://'])(
    'refuses %j at start-up',
    (options, { start }) => expect(boot(start, options)).rejects.toThrow(/grace|httpErrors|reddis|object/),
  );
});

describe('a route', () => {
  test('answers 409 to a duplicate, and 422 to a key that is used again', async ({ start, server, name }) => {
    const post = await serve(start, { redis: server.url });
    const statuses = await times(3, async () => (await post(`once/${name}`)).status);
    expect(statuses.sort()).toEqual([201, 409, 409]);
    const first = await post(`pay/key-${name}/5`);
    expect(first.status).toBe(201);
    expect(await post(`pay/key-${name}/5`)).toEqual(first);
    expect((await post(`pay/key-${name}/6`)).status).toBe(422);
    expect((await post('fault')).status).toBe(500);
  });

  test('answers 503 when busy or unavailable, and names no lock or server', async ({
    start,
    client,
    name,
    proxy,
  }) => {
    const post = await serve(start, { redis: proxy.url });
    await client.getLock(name).lock();
    const busy = await post(`locked/${name}`);
    await proxy.stop();
    const unavailable = await post(`locked/${name}`);
    expect([busy, unavailable]).toEqual([
      { status: 503, body: expect.stringContaining('LOCK_TIMEOUT') },
      { status: 503, body: expect.stringContaining('REDIS_UNAVAILABLE') },
    ]);
    expect(busy.body + unavailable.body).not.toMatch(new RegExp(`${name}|127`));
  });

  test.for([
    [true, 'HttpException DuplicateCallError'],
    [false, 'DuplicateCallError undefined'],
  ])(
    'with httpErrors %s gives a catch-all filter %s',
    async ([httpErrors, seen], { start, server, name }) => {
      @Catch()
      class Filter {
        catch(error, host) {
          host.switchToHttp().getResponse().send(`${error.name} ${error.cause?.name}`);
        }
      }
      const post = await serve(start, { redis: server.url, httpErrors }, new Filter());
      await post(`once/${name}`);
      expect((await post(`once/${name}`)).body).toBe(seen);
    },
  );
});
