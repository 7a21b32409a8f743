import { Client } from 'latchwork';
import { DistributedLock, LatchworkModule } from 'latchwork/nestjs';
import { instrument } from 'latchwork/opentelemetry';
import { startTestServer } from 'latchwork/testing';
import { Injectable, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';

@Injectable()
class Seats {
  constructor(private readonly client: Client) {}

  @DistributedLock({ name: (seat) => `seat:${seat.toFixed()}` })
  async book(seat: number): Promise<boolean> {
    return await this.client.getLock(`seat:${seat}`).isLocked();
  }

  // @ts-expect-error The name's function takes the method's parameters.
  @DistributedLock({ name: (seat: string) => seat })
  async cancel(seat: number): Promise<number> {
    return seat;
  }
}

async function main(): Promise<void> {
  const server = await startTestServer();
  instrument(server.createClient());

  @Module({ imports: [LatchworkModule.forRoot({ redis: server.url })], providers: [Seats] })
  class App {}

  const app = await NestFactory.createApplicationContext(App, { logger: ['error'] });
  instrument(app.get(Client));
  console.log(`locked: ${await app.get(Seats).book(7)}`);
  await app.close();
  await server.close();
}

void main();
