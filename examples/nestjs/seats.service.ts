import { setTimeout as sleep } from 'node:timers/promises';
import { HttpException, HttpStatus, Injectable, type OnApplicationShutdown } from '@nestjs/common';
import { Redis } from 'ioredis';
import { currentHold } from 'latchwork';
import { DistributedLock, RejectDuplicates } from 'latchwork/nestjs';

@Injectable()
export class SeatsService implements OnApplicationShutdown {
  private readonly db = new Redis(process.env.REDIS_URL!, { keyPrefix: process.env.KEY_PREFIX });

  @DistributedLock({ name: (seat: string) => `lock:seat:${seat}`, waitTime: '10s' })
  async book(seat: string, user: string): Promise<{ seat: string; user: string }> {
    if (await this.db.exists(`seat:${seat}`)) {
      throw new HttpException({ reason: 'Seat taken', seat }, HttpStatus.GONE);
    }
    await sleep(500, undefined, { signal: currentHold()?.signal }); // The payment stops if the lock is lost.
    await this.db.set(`seat:${seat}`, user);
    return { seat, user };
  }

  @RejectDuplicates({ name: (seat: string) => `ticket:${seat}`, within: '1m' })
  async sendTicket(seat: string): Promise<void> {
    await this.db.rpush('outbox', seat);
  }

  onApplicationShutdown(): void {
    this.db.disconnect();
  }
}
