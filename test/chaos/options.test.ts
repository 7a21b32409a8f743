import { describe, expect, test } from 'vitest';
import { parseOptions } from '../../chaos/options.js';

const parse = (flags: string) => parseOptions(flags.split(' '));

describe('the options of a chaos run', () => {
  test('--failovers lifts the time limit, and leaves the servers no other fault', () => {
    const { duration, failovers, faults } = parse('--topology cluster --failovers 9');
    expect([duration, failovers]).toEqual([Infinity, 9]);
    expect(faults).toEqual(expect.arrayContaining(['partition', 'primary-crash', 'kill']));
    expect(faults).not.toContain('replica-freeze');
  });

  test('a run that could never end is refused', () => {
    expect(() => parse('--topology single --failovers 9')).toThrow('needs Sentinel or Cluster');
    expect(() => parse('--failovers 9 --fault kill')).toThrow('a fault that replaces a primary');
    expect(() => parse('--duration soon')).toThrow('at least 1s');
  });
});
