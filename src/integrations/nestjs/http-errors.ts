import { type CallHandler, type ExecutionContext, HttpException, Logger } from '@nestjs/common';
import { catchError, type Observable, throwError } from 'rxjs';
import { type ErrorCode, LatchworkError } from '../../index.js';

const BUSY = { statusCode: 503, message: 'The resource is busy. Try again later.' };
const UNAVAILABLE = { statusCode: 503, message: 'The service is unavailable. Try again later.' };

/** The errors' own messages stay out of a response, since they name locks, holders and servers. */
const RESPONSES: Partial<Record<ErrorCode, typeof BUSY>> = {
  DUPLICATE_CALL: { statusCode: 409, message: 'The same request is running or has just succeeded.' },
  FINGERPRINT_MISMATCH: { statusCode: 422, message: 'The key was first used for a different request.' },
  LOCK_TIMEOUT: BUSY,
  DEADLOCK: BUSY,
  REDIS_UNAVAILABLE: UNAVAILABLE,
  CLIENT_CLOSED: UNAVAILABLE,
};

function toHttpException(error: unknown): unknown {
  if (!(error instanceof LatchworkError)) return error;
  const response = RESPONSES[error.code];
  if (!response) return error;
  // Nest logs no HttpException, and an operator needs the reason.
  if (response.statusCode >= 500) new Logger('Latchwork').warn(error.message);
  return new HttpException({ ...response, code: error.code }, response.statusCode, { cause: error });
}

/** An interceptor and not a filter, so that an application's catch-all filter sees the status too. */
export function mapHttpErrors(context: ExecutionContext, next: CallHandler): Observable<unknown> {
  if (context.getType() !== 'http') return next.handle();
  return next.handle().pipe(catchError((error) => throwError(() => toHttpException(error))));
}
