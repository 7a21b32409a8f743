/* global test, expect, jest */
jest.mock('ioredis');

test('the package loads where ioredis is mocked', () => {
  // eslint-disable-next-line @typescript-eslint/no-require-imports
  expect(require('latchwork').createClient).toBeInstanceOf(Function);
});
