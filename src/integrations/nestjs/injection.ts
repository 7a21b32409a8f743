// Each instance carries the client of its own application, so that several can run in one process.
import { Inject } from '@nestjs/common';
import { Client } from '../../index.js';

const CLIENT = Symbol('Latchwork client');

/** Has Nest give the client to every instance of the class that it constructs, in any scope. */
export function requestClient(prototype: object): void {
  if (CLIENT in prototype) return;
  Object.defineProperty(prototype, CLIENT, { writable: true });
  Inject(Client)(prototype, CLIENT);
}

/** Nest injects nothing into a provider from `useFactory` or `useValue`. */
export function supplyClient(provider: unknown, client: Client): void {
  if (provider instanceof Object && CLIENT in provider) Reflect.set(provider, CLIENT, client);
}

export function injectedClient(self: unknown): Client {
  const client = (self as { [CLIENT]?: Client } | undefined)?.[CLIENT];
  if (client) return client;
  throw new TypeError(
    'This object has no Latchwork client. Call the method on a provider or controller of an application that ' +
      'imports LatchworkModule, once it is constructed, or give the decorator a `client` option.',
  );
}
