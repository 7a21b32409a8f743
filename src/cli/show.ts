import type { Client, ListedObject } from '../index.js';
import type { Invocation } from './arguments.js';
import { CliError, EXIT } from './exit-codes.js';
import type { Output } from './output.js';
import { details, longestWait, table } from './views.js';
import { watch } from './watch.js';

export async function list(
  client: Client,
  { name: pattern, flags }: Invocation,
  output: Output,
): Promise<number> {
  async function byName(): Promise<ListedObject[]> {
    const objects: ListedObject[] = [];
    for await (const object of client.list(pattern)) objects.push(object);
    return objects.sort((a, b) => (a.name < b.name ? -1 : 1));
  }
  if (flags.watch) {
    await watch(async () => (await byName()).sort((a, b) => longestWait(b) - longestWait(a)), table, output);
  } else {
    const objects = await byName();
    output.result(objects, table(objects));
  }
  return EXIT.OK;
}

export async function inspect(client: Client, { name }: Invocation, output: Output): Promise<number> {
  const object = await findObject(client, name);
  output.result(object, details(object));
  return EXIT.OK;
}

export async function findObject(client: Client, name: string): Promise<ListedObject> {
  const description = await client.inspect(name);
  if (!description) throw new CliError('NOT_LOCKED', `"${name}" is not locked.`);
  return { name, ...description };
}
