import type { DynamicModule, FactoryProvider, NestInterceptor } from '@nestjs/common';
import type { OnApplicationShutdown, OnModuleInit } from '@nestjs/common';
import { APP_INTERCEPTOR, DiscoveryModule, DiscoveryService } from '@nestjs/core';
import { Client, type ClientOptions, createClient, type Duration } from '../../index.js';
import { mapHttpErrors } from './http-errors.js';
import { supplyClient } from './injection.js';

/** Options of {@link LatchworkModule.forRoot}: those of `createClient`, and two more. */
export interface LatchworkModuleOptions extends ClientOptions {
  /** How long holders have to finish when the client closes. The default is 5 s. */
  grace?: Duration;
  /** With false, Latchwork's errors reach the exception filters as they are, and not as 409, 422 or 503. */
  httpErrors?: boolean;
}

/** Options of {@link LatchworkModule.forRootAsync}. */
export interface LatchworkModuleAsyncOptions {
  /** The modules that export what `inject` names. */
  imports?: DynamicModule['imports'];
  /** The providers that `useFactory` is given. */
  inject?: FactoryProvider['inject'];
  /** Makes the options. */
  useFactory: FactoryProvider<LatchworkModuleOptions>['useFactory'];
}

const OPTIONS = Symbol('Latchwork options');

async function makeClient(options: LatchworkModuleOptions): Promise<Client> {
  if (typeof options !== 'object' || options === null)
    throw new TypeError('LatchworkModule takes an object of options, such as { redis: url }');
  const { grace, httpErrors = true, ...clientOptions } = options;
  if (typeof httpErrors !== 'boolean') throw new TypeError('httpErrors must be true or false');
  // Closing a client that never connected checks `grace` now, and not at shutdown.
  await createClient().close({ grace });
  return createClient(clientOptions);
}

function makeLifecycle(
  client: Client,
  { grace }: LatchworkModuleOptions,
  discovery: DiscoveryService,
): OnModuleInit & OnApplicationShutdown {
  return {
    onModuleInit: () => discovery.getProviders().forEach(({ instance }) => supplyClient(instance, client)),
    // The last phase, in which global modules come last: servers, schedules and workers have stopped by now.
    onApplicationShutdown: () => client.close({ grace }),
  };
}

function makeInterceptor({ httpErrors = true }: LatchworkModuleOptions): NestInterceptor {
  return { intercept: httpErrors ? mapHttpErrors : (_context, next) => next.handle() };
}

/** Makes `Client` injectable everywhere, and closes it when the application has stopped. Import it once. */
export class LatchworkModule {
  /** With options that are known at once. */
  static forRoot(options: LatchworkModuleOptions = {}): DynamicModule {
    return LatchworkModule.forRootAsync({ useFactory: () => options });
  }

  /** With options that come from other providers, such as `ConfigService`. */
  static forRootAsync(options: LatchworkModuleAsyncOptions): DynamicModule {
    if (typeof options?.useFactory !== 'function') throw new TypeError('forRootAsync needs a useFactory');
    const { imports = [], inject, useFactory } = options;
    return {
      module: LatchworkModule,
      global: true,
      imports: [DiscoveryModule, ...imports],
      providers: [
        { provide: OPTIONS, inject, useFactory },
        { provide: Client, inject: [OPTIONS], useFactory: makeClient },
        { provide: APP_INTERCEPTOR, inject: [OPTIONS], useFactory: makeInterceptor },
        {
          provide: Symbol('Latchwork lifecycle'),
          inject: [Client, OPTIONS, DiscoveryService],
          useFactory: makeLifecycle,
        },
      ],
      exports: [Client],
    };
  }
}
