import type { Warner } from '../events.js';
import { infoField } from './replies.js';

export function warnOfEviction(info: string, warner: Warner): void {
  // ElastiCache Serverless does not give its policy, which cannot be changed.
  const serverless = infoField(info, 'run_id') === '0';
  const policy = infoField(info, 'maxmemory_policy') ?? (serverless ? 'volatile-lru' : 'noeviction');
  if (policy === 'noeviction') return;
  const remedy = serverless ? 'Keep the cache well below its storage limit.' : 'Set it to noeviction.';
  warner.warnOnce({
    code: 'EVICTION_POLICY',
    message: `Redis may evict a held lock under maxmemory-policy ${policy}. ${remedy}`,
  });
}
