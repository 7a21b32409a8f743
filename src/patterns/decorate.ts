/* eslint-disable @typescript-eslint/no-explicit-any -- only `any` lets TypeScript match every method */
import { isGeneratorObject } from 'node:util/types';
import { sealed } from '../ownership/index.js';

/**
 * Decorates a method that returns a promise, in a standard or an `experimentalDecorators` build.
 * @typeParam This - The instance.
 * @typeParam Args - The method's parameters.
 */
export type AsyncMethodDecorator<This, Args extends any[]> = <Result extends Promise<unknown>>(
  ...decorated:
    | [method: (this: This, ...args: Args) => Result, context: ClassMethodDecoratorContext<This, any>]
    | [target: This, key: string | symbol, descriptor: TypedPropertyDescriptor<(...args: Args) => Result>]
) => any;

type Method = (this: unknown, ...args: unknown[]) => unknown;

/** The part of reflect-metadata that is needed, if the application has loaded it. */
interface MetadataApi {
  getOwnMetadataKeys?(target: object): unknown[];
  getOwnMetadata(key: unknown, target: object): unknown;
  defineMetadata(key: unknown, value: unknown, target: object): void;
}

/** Other decorators, NestJS's among them, keep their marks on the function itself. */
function disguise(wrapper: Method, original: Method): Method {
  for (const key of Reflect.ownKeys(original)) {
    if (key === 'prototype' || key === 'arguments' || key === 'caller') continue;
    Object.defineProperty(wrapper, key, Object.getOwnPropertyDescriptor(original, key)!);
  }
  const reflect = Reflect as unknown as MetadataApi;
  for (const key of reflect.getOwnMetadataKeys?.(original) ?? []) {
    reflect.defineMetadata(key, reflect.getOwnMetadata(key, original), wrapper);
  }
  return wrapper;
}

/** An Observable or a generator does its work when it is consumed, which is after the lock has been released. */
function checkNotLazy(label: string, method: Method, result: unknown): unknown {
  const { subscribe, pipe } = (result ?? {}) as Record<string, unknown>;
  const isObservable = typeof subscribe === 'function' && typeof pipe === 'function';
  if (!isObservable && !isGeneratorObject(result)) return result;
  throw new TypeError(
    `@${label} cannot guard ${method.name || 'a method'}: it returned ${isObservable ? 'an Observable' : 'a generator'}, ` +
      'which would run after the release. Consume it inside the method, as with `await lastValueFrom(stream)`.',
  );
}

export function decorateWith<This, Args extends any[]>(
  label: string,
  around: (self: This, args: Args, call: () => unknown) => Promise<unknown>,
): AsyncMethodDecorator<This, Args> {
  const wrap = (method: unknown): Method => {
    if (typeof method !== 'function') throw new TypeError(`@${label} can only decorate a method`);
    const original = method as Method;
    const guarded = async (self: This, args: Args): Promise<unknown> => {
      // A hold's label is its callback's name. `self` is the class itself in a static method.
      const owner = (typeof self === 'function' ? self : self?.constructor) as Method | undefined;
      const name = owner?.name ? `${owner.name}.${original.name}` : original.name;
      const named = { [name]: async () => checkNotLazy(label, original, await original.apply(self, args)) };
      return await around(self, args, named[name]!);
    };
    return disguise(function (...args) {
      return sealed(guarded(this as This, args as Args));
    }, original);
  };
  return (target: unknown, context?: unknown, descriptor?: PropertyDescriptor) =>
    typeof context === 'object'
      ? wrap((context as DecoratorContext).kind === 'method' ? target : undefined)
      : { ...descriptor, value: wrap(descriptor?.value) };
}
