import type { Engine } from '../core/engine.js';
import { setTimeout } from '../util/time.js';
import { combineInspections } from './admin.js';
import { STRAGGLER_WAIT } from './quorum.js';
import { RedPrimitive, SAME_SERVER, Voter } from './red-primitive.js';
import type { Inspection, RLock } from './rlock.js';
import { PrimitiveLock, type SingleLock } from './single-lock.js';

/** A lock that is held on a majority of independent servers, so that it outlives a minority of them. */
export type RedLock = RLock;

/** @internal */
export class MajorityLock extends PrimitiveLock<RedPrimitive> {
  constructor(
    engine: Engine,
    private readonly members: SingleLock[],
    reentrant: boolean,
  ) {
    const servers = new Set(members.map((member) => member.engine.transport.deploymentId));
    if (servers.size < members.length) throw new TypeError(SAME_SERVER);
    const voters = members.map((member) => new Voter(member.engine, member.name));
    super(new RedPrimitive(engine, voters), reentrant);
  }

  async inspect(): Promise<Inspection | null> {
    return combineInspections(await this.askMembers((member) => member.inspect()), this.primitive.majority);
  }

  async forceUnlock(): Promise<boolean> {
    const freed = await this.askMembers((member) => member.forceUnlock());
    await this.engine.checkGrants(this.id);
    return freed.includes(true);
  }

  /** The answers of at least a majority. */
  private askMembers<T>(ask: (member: SingleLock) => Promise<T>): Promise<T[]> {
    const { majority } = this.primitive;
    const answers: T[] = [];
    let failures = 0;
    return new Promise((resolve, reject) => {
      for (const member of this.members) {
        ask(member).then(
          (answer) => {
            if (answers.push(answer) === this.members.length) resolve(answers);
            else if (answers.length === majority) setTimeout(resolve, STRAGGLER_WAIT, answers);
          },
          (error: unknown) => ++failures > this.members.length - majority && reject(error),
        );
      }
    });
  }
}
