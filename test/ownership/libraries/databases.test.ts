// The rule inside the transactions of ORMs, on PostgreSQL compiled to WebAssembly.
import 'reflect-metadata';
import { drizzle } from 'drizzle-orm/node-postgres';
import knex from 'knex';
import { Kysely, PostgresDialect } from 'kysely';
import pg from 'pg';
import pgPromise from 'pg-promise';
import { Sequelize } from 'sequelize';
import { DataSource } from 'typeorm';
import { beforeAll, describe } from 'vitest';
import { startChild } from '../../../dev/child.js';
import { enters, timer, waits } from '../scenes.js';

let url: string;

beforeAll(async () => {
  const database = startChild<string>(new URL('postgres.js', import.meta.url));
  url = await database.next();
  return () => database.kill();
});

const pool = (start) => start.own(new pg.Pool({ connectionString: url }), (pool) => pool.end());
const openKnex = (start) => start.own(knex({ client: 'pg', connection: url }), (db) => db.destroy());

/** Each connects, and gives a function that runs its callback in a transaction. */
const TRANSACTIONS = {
  knex(start) {
    const db = openKnex(start);
    return (fn) => db.transaction(fn);
  },
  "knex's savepoint"(start) {
    const db = openKnex(start);
    return (fn) =>
      db.transaction(async (outer) => (await outer.raw('select 1'), await outer.transaction(fn)));
  },
  Sequelize(start) {
    const db = start.own(new Sequelize(url, { logging: false }), (db) => db.close());
    return (fn) => db.transaction(fn);
  },
  async TypeORM(start) {
    const db = start.own(await new DataSource({ type: 'postgres', url }).initialize(), (db) => db.destroy());
    return (fn) => db.transaction(fn);
  },
  Kysely(start) {
    const db = new Kysely({ dialect: new PostgresDialect({ pool: pool(start) }) });
    return (fn) => db.transaction().execute(fn);
  },
  Drizzle(start) {
    const db = drizzle(pool(start));
    return (fn) => db.transaction(fn);
  },
  'pg-promise'(start) {
    const db = start.own(pgPromise()(url), (db) => db.$pool.end());
    return (fn) => db.tx(fn);
  },
};

describe.each(Object.entries(TRANSACTIONS))('in a transaction of %s', (_, open) => {
  const prepare = async ({ start }) => ({ transact: await open(start) });
  const awaiting = ({ transact, nested }) => transact(async () => (await timer(1), await nested()));
  enters('an awaited call enters', awaiting, { prepare });
  const forgetting = ({ transact, audit }) => transact(async () => (void audit(), await timer()));
  waits('a forgotten call waits', forgetting, { prepare });
});

waits(
  'a forgotten call waits while knex runs a query',
  ({ db, audit }) => db.transaction(async (trx) => (void audit(), await trx.raw('select pg_sleep(0.04)'))),
  { prepare: ({ start }) => ({ db: openKnex(start) }) },
);
