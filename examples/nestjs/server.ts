import 'reflect-metadata';
import { Controller, Inject, Module, Param, Post } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { LatchworkModule } from 'latchwork/nestjs';
import { SeatsService } from './seats.service.js';

@Controller('seats/:seat')
class SeatsController {
  constructor(@Inject(SeatsService) private readonly seats: SeatsService) {}

  @Post('book/:user')
  book(@Param('seat') seat: string, @Param('user') user: string): Promise<object> {
    return this.seats.book(seat, user);
  }

  @Post('ticket')
  sendTicket(@Param('seat') seat: string): Promise<void> {
    return this.seats.sendTicket(seat);
  }
}

@Module({
  imports: [
    LatchworkModule.forRoot({
      redis: process.env.REDIS_URL,
      keyPrefix: process.env.KEY_PREFIX,
      grace: '20s',
    }),
  ],
  controllers: [SeatsController],
  providers: [SeatsService],
})
class AppModule {}

const app = await NestFactory.create(AppModule, { logger: ['error'] });
app.enableShutdownHooks();
await app.listen(0, '127.0.0.1');
process.send?.(await app.getUrl());
