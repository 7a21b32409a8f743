// The servers of a deployment, the clients' routes to them, and partitions between them all.
import assert from 'node:assert/strict';
import type { Cluster, RedisOptions } from 'ioredis';
import { type FaultProxy, startProxy } from '../proxy.js';
import { type Address, toRedisOption } from './address.js';
import { HOST, type RedisNode } from './node.js';

/** A way to the deployment through proxies of its own, one for each server. */
export interface Route {
  address: Address;
  redis: RedisOptions | Cluster;
  proxies: FaultProxy[];
  proxyOf(node: RedisNode): FaultProxy;
}

export type PortOf = (node: RedisNode) => number;

export function peerProxyOf(node: RedisNode): FaultProxy {
  assert(node.peerProxy, 'Start the topology with { proxied: true }.');
  return node.peerProxy;
}

export class Network {
  /** With sentinels. */
  readonly servers: RedisNode[] = [];
  readonly routes: Route[] = [];
  private cutOff: RedisNode[] = [];

  /** A route that is added during a partition is on the side of the rest. */
  async addRoute(addressVia: (portOf: PortOf) => Address): Promise<Route> {
    const proxies = await Promise.all(this.servers.map((node) => startProxy(node.port)));
    const proxyOf = (node: RedisNode): FaultProxy => proxies[this.servers.indexOf(node)]!;
    const address = addressVia((node) => proxyOf(node).port);
    const route = { address, redis: toRedisOption(address), proxies, proxyOf };
    for (const node of this.cutOff) proxyOf(node).sever(() => true);
    this.routes.push(route);
    return route;
  }

  /** Maps the addresses that servers announce to those that a client should use. */
  natMapVia(portOf: PortOf): RedisOptions['natMap'] {
    const moved = this.servers.filter((node) => portOf(node) !== node.announcedPort);
    if (moved.length === 0) return undefined;
    return Object.fromEntries(
      moved.map((node) => [`${HOST}:${node.announcedPort}`, { host: HOST, port: portOf(node) }]),
    );
  }

  /** Cuts `nodes` and `routes` off from the rest. Sentinels never name themselves, and so are of the rest. */
  split(nodes: RedisNode[], routes: Route[]): void {
    assert(this.cutOff.length === 0, 'The last partition has not been healed.');
    for (const node of nodes) peerProxyOf(node);
    this.cutOff = nodes;
    for (const server of this.servers) {
      const isCutOff = nodes.includes(server);
      for (const proxy of [server.peerProxy, server.busProxy]) {
        proxy?.sever((caller) => nodes.some((node) => node.announcedPort === caller) !== isCutOff);
      }
      for (const route of this.routes) route.proxyOf(server).sever(() => routes.includes(route) !== isCutOff);
    }
  }

  mend(): void {
    this.cutOff = [];
    for (const { peerProxy, busProxy } of this.servers) for (const it of [peerProxy, busProxy]) it?.unsever();
    for (const { proxies } of this.routes) for (const proxy of proxies) proxy.unsever();
  }

  async stop(): Promise<void> {
    const proxies = this.routes.splice(0).flatMap(({ proxies }) => proxies);
    await Promise.all([...this.servers, ...proxies].map((part) => part.stop()));
  }
}
