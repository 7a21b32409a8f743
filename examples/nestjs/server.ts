import 'reflect-metadata';
import {
  type ArgumentsHost,
  Catch,
  Controller,
  HttpException,
  Inject,
  Module,
  Param,
  Post,
} from '@nestjs/common';
import { BaseExceptionFilter, NestFactory } from '@nestjs/core';
import { DuplicateCallError, LatchworkError } from 'latchwork';
import { LocksModule } from './locks.module.js';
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

@Catch(LatchworkError)
class LockErrorFilter extends BaseExceptionFilter {
  override catch(error: LatchworkError, host: ArgumentsHost): void {
    const status = error instanceof DuplicateCallError ? 409 : 503;
    super.catch(new HttpException({ code: error.code }, status), host);
  }
}

@Module({ imports: [LocksModule], controllers: [SeatsController], providers: [SeatsService] })
class AppModule {}

const app = await NestFactory.create(AppModule, { logger: ['error'] });
app.useGlobalFilters(new LockErrorFilter(app.getHttpAdapter()));
app.enableShutdownHooks();
await app.listen(0, '127.0.0.1');
process.send?.(await app.getUrl());
