// Real TLS servers, with certificates that name a host and no address.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'vitest';
import { freePort } from '../../dev/redis-server.js';
import { test as base } from '../cli/support.js';
import { until } from '../support/index.js';

const test = base.extend({
  /** Makes a self-signed certificate, and gives a way to serve it and a command line that trusts it. */
  certify: ({ start, launch, name }, use) =>
    use((altNames) => {
      const directory = mkdtempSync(join(tmpdir(), 'latchwork-tls-'));
      start.own(directory, (path) => rmSync(path, { recursive: true }));
      const [key, certificate] = [join(directory, 'key.pem'), join(directory, 'certificate.pem')];
      const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=test';
      const files = ['-keyout', key, '-out', certificate, '-addext', `subjectAltName=${altNames}`];
      execFileSync('openssl', [...request.split(' '), ...files], { stdio: 'ignore' });
      return {
        async serve(settings = '', args = []) {
          const port = await freePort();
          const config = `tls-port ${port}\ntls-key-file ${key}\ntls-cert-file ${certificate}
            tls-ca-cert-file ${certificate}\ntls-auth-clients no\ntls-replication yes\n${settings}`;
          return { port, admin: start.raw((await start.server({ config, args })).url) };
        },
        async exitCode(url, ...flags) {
          const args = ['run', name, '--timeout', '2s', '--url', url, ...flags, '--', 'true'];
          return (await launch(args, { NODE_EXTRA_CA_CERTS: certificate }).done).code;
        },
      };
    }),
});

async function clusterAnnouncedByAddress(serve) {
  const settings = `cluster-enabled yes\ntls-cluster yes\ncluster-announce-ip 127.0.0.1\ncluster-port ${await freePort()}`;
  const { port, admin } = await serve(settings);
  await admin.cluster('ADDSLOTSRANGE', 0, 16383);
  await until(async () => (await admin.cluster('INFO')).includes('cluster_state:ok'));
  return port;
}

test('one server must have the name in the URL, or in --tls-servername', async ({ certify }) => {
  const { serve, exitCode } = certify('DNS:localhost');
  const { port } = await serve();
  expect(await exitCode(`valkeys://localhost:${port}`)).toBe(0);
  expect(await exitCode(`rediss://127.0.0.1:${port}`)).toBe(69);
  expect(await exitCode(`rediss://127.0.0.1:${port}`, '--tls-servername', 'localhost')).toBe(0);
  expect(await exitCode(`rediss://localhost:${port}`, '--tls-servername', 'other.test')).toBe(69);
});

test("a Cluster's nodes may be announced by address, with a certificate for the URL's host", async ({
  certify,
}) => {
  const { serve, exitCode } = certify('DNS:localhost');
  const port = await clusterAnnouncedByAddress(serve);
  expect(await exitCode(`rediss://localhost:${port}`, '--cluster')).toBe(0);
  expect(await exitCode(`rediss://127.0.0.1:${port}`, '--cluster')).toBe(69);
  expect(await exitCode(`rediss://127.0.0.1:${port}`, '--cluster', '--tls-servername', 'localhost')).toBe(0);
});

test('so may the primary that a sentinel names', async ({ certify }) => {
  const { serve, exitCode } = certify('DNS:localhost');
  const primary = await serve();
  const { port } = await serve(`sentinel monitor main 127.0.0.1 ${primary.port} 1`, ['--sentinel']);
  expect(await exitCode(`rediss://localhost:${port}`, '--sentinel', 'main')).toBe(0);
  expect(await exitCode(`rediss://127.0.0.1:${port}`, '--sentinel', 'main')).toBe(69);
});
