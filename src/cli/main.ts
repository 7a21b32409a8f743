#!/usr/bin/env node
import './processes/descriptors.js'; // First, before another module opens a descriptor.
import { createClient } from '../index.js';
import { resolveAddress } from './address.js';
import {
  duration,
  leaseOf,
  readArguments,
  SHORTEST_LEASE,
  toInvocation,
  type Invocation,
} from './arguments.js';
import { EXIT, exitNameOf } from './exit-codes.js';
import { HELP } from './help.js';
import { Output } from './output.js';
import { run } from './run.js';
import { inspect, list } from './show.js';
import { clear, unlock } from './unlock.js';

/** Filled in by the bundler. */
declare const PACKAGE_VERSION: string;

const COMMANDS = { list, inspect, unlock, clear, run };

async function main(args: string[]): Promise<number> {
  const output = new Output(args.includes('--json')); // A guess, for when the arguments do not parse.
  try {
    const typed = readArguments(args);
    const { help, version, json = false } = typed.flags;
    output.json = json;
    if (!help && !version) return await execute(toInvocation(typed), output);
    process.stdout.write(help ? HELP : `${PACKAGE_VERSION}\n`);
    return EXIT.OK;
  } catch (error) {
    const code = exitNameOf(error);
    output.problem('error', code, (error as Error).message);
    if (code === 'USAGE' && !output.json) output.note(null, ['Try latchwork --help.']);
    return EXIT[code];
  }
}

async function execute(invocation: Invocation, output: Output): Promise<number> {
  const { command, flags } = invocation;
  // Overwrites the arguments that `ps` shows, with the password of --url among them.
  process.title = `latchwork ${command} ${invocation.name}`;
  const { redis, passwords } = resolveAddress(flags);
  output.conceal(passwords);
  const client = createClient({
    redis,
    keyPrefix: flags['key-prefix'],
    outageTimeout: duration(flags, 'timeout', SHORTEST_LEASE),
    watchdogTimeout: leaseOf(flags),
  });
  client.on('warning', ({ code, message }) => output.problem('warning', code, message));
  client.on('lost', () => {}); // `run` reports it as its error, so no process warning is wanted.
  try {
    return await COMMANDS[command](client, invocation, output);
  } finally {
    await client.close();
  }
}

// A reader that leaves early, as `head` does, must not crash us while we hold a lock.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});

void main(process.argv.slice(2)).then((code) => (process.exitCode = code));
