// Starts pods of release 0.1.0 and of the working tree.
import { mkdir, mkdtemp, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { CACHE, RELEASE_0_1_0, WORKING_TREE, buildCommit, compileAgainst } from '../../dev/builds.js';
import type { Address } from '../../dev/topologies.js';
import type { Resources } from '../support/index.js';

export type Pod = Awaited<ReturnType<typeof startPod>>;

export async function startPod(
  start: Resources,
  build: 'old' | 'new',
  address: Address,
  voterUrls: string[] = [],
) {
  await mkdir(CACHE, { recursive: true });
  const directory = start.own(await mkdtemp(join(CACHE, 'pod-')), (path) => rm(path, { recursive: true }));
  const library = build === 'old' ? await buildCommit(RELEASE_0_1_0) : WORKING_TREE;
  await compileAgainst(library, [join(import.meta.dirname, 'pod.ts')], directory);
  const child = start.child<{ id: number; result; error }>(join(directory, 'pod.js'), {
    args: [JSON.stringify({ address, voterUrls })],
  });

  let lastId = 0;
  async function ask(request: string, ...args: unknown[]) {
    const id = ++lastId;
    child.send({ id, request, args });
    const { result, error } = await child.next((reply) => reply.id === id);
    if (error) throw Object.assign(new Error(error.message), error);
    return result;
  }
  // It is up and connected.
  await ask('inspect', 'nothing');
  return { ask, pid: child.pid, kill: () => child.kill() };
}
