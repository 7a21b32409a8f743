export * from './fixtures.js';
export * from './helpers.js';
