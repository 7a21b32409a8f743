import { startSentinel } from '../../dev/topologies.js';
import { describeContract } from '../contract/index.js';

describeContract('the contract on Sentinel', () => startSentinel(), { concurrency: 12 });
