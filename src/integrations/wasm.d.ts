/** The Lua interpreter of lua-redis-wasm, which the bundler inlines. */
declare module 'redis_lua.wasm' {
  const bytes: Uint8Array;
  export default bytes;
}
