// A pod with a queue worker, a schedule and a listener, all under locks.
import 'reflect-metadata';
import { setTimeout as sleep } from 'node:timers/promises';
import { BullModule, Processor, WorkerHost } from '@nestjs/bullmq';
import { Inject, Injectable, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { EventEmitter2, EventEmitterModule, OnEvent } from '@nestjs/event-emitter';
import { Cron, ScheduleModule } from '@nestjs/schedule';
import { Redis } from 'ioredis';
import { DistributedLock, LatchworkModule, RunOnce } from 'latchwork/nestjs';

const url = process.env.REDIS_URL!;
const db = new Redis(url);

/** Loses updates unless its callers exclude each other. */
async function increment(key: string) {
  const seen = Number(await db.get(key));
  await sleep(3);
  await db.set(key, seen + 1);
}

@Processor('payments', { concurrency: 10 })
class Payments extends WorkerHost {
  @Inject(EventEmitter2) events;

  async process(job) {
    await sleep(20); // So that at SIGTERM some jobs have yet to ask for their lock.
    await this.pay(job.data.account);
    await this.events.emitAsync('paid');
  }

  @DistributedLock({ name: (account) => `lock:${account}` })
  async pay(account) {
    await increment(`balance:${account}`);
  }
}

@Injectable()
class Books {
  // Nest must find its marks with the decorators in either order.
  @DistributedLock({ name: 'lock:audit' })
  @OnEvent('paid', { suppressErrors: false })
  async audit() {
    await increment('audited');
  }

  @Cron('* * * * * *')
  @RunOnce({ name: 'report', within: '1m' })
  async report() {
    await db.incr('reports');
  }

  @Cron('* * * * * *')
  tick() {
    process.send('tick');
  }
}

@Module({
  imports: [
    BullModule.forRoot({ connection: { host: '127.0.0.1', port: Number(new URL(url).port) } }),
    BullModule.registerQueue({ name: 'payments' }),
    ScheduleModule.forRoot(),
    EventEmitterModule.forRoot(),
    LatchworkModule.forRoot({ redis: url }),
  ],
  providers: [Payments, Books],
})
class Pod {}

const app = await NestFactory.createApplicationContext(Pod, { logger: ['error', 'warn'] });
app.enableShutdownHooks();
