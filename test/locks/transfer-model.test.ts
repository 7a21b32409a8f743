// Random locks, transfers, adoptions of old and new tickets and releases, against a model of who has the lock.
import { LockLostError } from 'latchwork';
import { expect } from 'vitest';
import { inNewFlow, test } from '../support/index.js';
import { checkModel, pick } from '../support/model.js';

test('transfer and adopt agree with their model', async ({ connect }) => {
  const clients = [connect(), connect()];
  await checkModel({ tryLock: 3, transfer: 3, adopt: 4, unlock: 1, forceUnlock: 1 }, (name) => {
    const tickets: string[] = [];
    const formerHolds = [];
    let hold, liveTicket, token;
    return {
      steps: {
        async tryLock(a, b) {
          const lock = pick(clients, a)[pick(['getLock', 'getFairLock', 'getFencedLock'], b)](name);
          const taken = await inNewFlow(() => lock.tryLock());
          expect(taken !== null).toBe(!hold && !liveTicket);
          if (taken) [hold, token] = [taken, taken.token];
        },
        async transfer() {
          if (!hold) return;
          tickets.push((liveTicket = await hold.transfer({ leaseTime: '1m' })));
          formerHolds.push(hold);
          hold = undefined;
        },
        async adopt(a, b) {
          const ticket = b % 2 ? tickets.at(-1) : pick(tickets, b / 2);
          if (!ticket) return;
          const adoption = inNewFlow(() => pick(clients, a).adopt(ticket));
          if (ticket !== liveTicket) return await expect(adoption).rejects.toThrow(LockLostError);
          [hold, liveTicket] = [await adoption, undefined];
          expect(hold.token).toBe(token);
        },
        async unlock(a) {
          if (a % 2) return await pick(formerHolds, a)?.unlock();
          await hold?.unlock();
          hold = undefined;
        },
        async forceUnlock(a) {
          expect(await pick(clients, a).forceUnlock(name)).toBe(Boolean(hold ?? liveTicket));
          if (hold) await expect(hold.transfer({ leaseTime: '1m' })).rejects.toThrow(LockLostError);
          await hold?.unlock().catch(() => {});
          hold = liveTicket = undefined;
        },
      },
      async check() {
        const pids = (await clients[0].inspect(name))?.holders.map(({ pid }) => pid);
        expect(pids).toEqual(hold ? [process.pid] : liveTicket && [null]);
      },
      finish: async () => hold?.unlock(),
    };
  });
});
