// Redis in a container, for machines that have a Docker engine and no redis-server.
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import type { Launch, ServerProcess } from './redis-server.js';

const IMAGE = 'redis:7';
const SOCKETS = ['/var/run/docker.sock', join(homedir(), '.docker/run/docker.sock')];

export async function hasDockerEngine(): Promise<boolean> {
  // Loading testcontainers takes a second, so look for a sign of an engine first.
  if (!process.env.DOCKER_HOST && !SOCKETS.some(existsSync)) return false;
  const { getContainerRuntimeClient } = await import('testcontainers');
  return getContainerRuntimeClient().then(Boolean, () => false);
}

export async function launchContainer({ args, port, dir, ready }: Launch): Promise<ServerProcess> {
  const { GenericContainer, Wait, getContainerRuntimeClient } = await import('testcontainers');
  const image = new GenericContainer(IMAGE)
    .withUser(`${process.getuid?.() ?? 0}`)
    .withBindMounts([{ source: dir, target: dir }])
    .withWaitStrategy(Wait.forLogMessage(ready));
  // Only Linux can share its loopback with a container, which replicas, Sentinel and Cluster need.
  if (process.platform === 'linux') image.withNetworkMode('host').withCommand(['redis-server', ...args]);
  else {
    image.withExposedPorts({ container: port, host: port });
    image.withCommand(['redis-server', ...args, '--bind', '0.0.0.0', '--protected-mode', 'no']);
  }
  const started = await image.start();
  const container = (await getContainerRuntimeClient()).container.getById(started.getId());
  return {
    pid: (await container.inspect()).State.Pid,
    signal: async (signal) => void (await container.kill({ signal })),
    kill: async () => void (await started.stop()),
  };
}
