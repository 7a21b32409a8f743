// The layers of src/, top first. A file imports only from its own layer and those below, types included.
const LAYERS = [
  'cli/|integrations/',
  'index\\.ts',
  'client\\.ts',
  'inspection/',
  'patterns/',
  'locks/',
  'sync/',
  'waiting/',
  'leases/',
  'ownership/',
  'pubsub/',
  'redis/',
  'errors\\.ts|events\\.ts|options\\.ts',
  'util/',
];
const inSource = (...paths) => `^src/(${paths.join('|')})`;
const rule = (name, from, to) => ({ name, severity: 'error', from, to });

export default {
  forbidden: [
    rule('no-cycles', {}, { circular: true }),
    ...LAYERS.slice(1).map((layer, above) =>
      rule(
        'imports-point-down',
        { path: inSource(layer) },
        { path: inSource(...LAYERS.slice(0, above + 1)) },
      ),
    ),
    rule('every-file-has-a-layer', {}, { path: '^src/', pathNot: inSource(...LAYERS) }),
    rule('public-api-only', { path: inSource(LAYERS[0]) }, { path: inSource(...LAYERS.slice(2)) }),
    rule(
      'ownership-knows-no-redis',
      { path: inSource('ownership/') },
      { path: inSource('pubsub/', 'redis/') },
    ),
    rule(
      'only-redis-knows-the-driver',
      { pathNot: inSource('redis/', 'cli/') },
      { path: 'node_modules/ioredis/' },
    ),
    rule(
      'only-redis-knows-the-topology',
      { pathNot: inSource('redis/', 'pubsub/') },
      { path: inSource('redis/topology/', 'redis/slots\\.ts') },
    ),
  ],
  options: { tsPreCompilationDeps: true, doNotFollow: 'node_modules' },
};
