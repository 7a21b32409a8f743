import { startCluster } from '../../dev/topologies.js';
import { describeContract } from '../contract/index.js';

describeContract('the contract on Cluster', () => startCluster({ replicas: 1 }), { concurrency: 12 });
