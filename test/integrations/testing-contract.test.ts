import { startTestServer } from 'latchwork/testing';
import { describeContract } from '../contract/index.js';

async function testServer() {
  const { url, close } = await startTestServer();
  return { address: url, stop: close };
}

describeContract('the test server', testServer, { basicsOnly: true });
