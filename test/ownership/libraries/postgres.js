// Serves an empty PostgreSQL on loopback, and sends its URL to the parent.
import { PGlite } from '@electric-sql/pglite';
import { PGLiteSocketServer } from '@electric-sql/pglite-socket';

const server = new PGLiteSocketServer({
  db: await PGlite.create(),
  host: '127.0.0.1',
  port: 0,
  maxConnections: 10,
});
await server.start();
process.send(`postgres://postgres@${server.getServerConn()}/postgres`);
