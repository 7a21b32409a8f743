const TOKEN = /\\([^])|\[(\^?)((?:\\[^]|[^\]])*)\]?|[^]/g;
const CLASS_ITEM = /\\([^])|([^])-([^])|[^]/g;

/** Redis compares bytes, not characters. */
const bytesOf = (text: string): string => Buffer.from(text).toString('latin1');
const literal = (byte: string): string => `\\x${byte.charCodeAt(0).toString(16).padStart(2, '0')}`;

function classOf(items: string): string {
  return items.replace(CLASS_ITEM, (item, escaped?: string, from?: string, to?: string) =>
    from === undefined ? literal(escaped ?? item) : [from, to!].sort().map(literal).join('-'),
  );
}

/** Tests names as SCAN's MATCH would. */
export function globMatcher(pattern: string): (name: string) => boolean {
  const source = bytesOf(pattern).replace(TOKEN, (token, escaped?: string, not?: string, items?: string) => {
    if (items !== undefined) return `[${not}${classOf(items)}]`;
    return token === '*' ? '[^]*' : token === '?' ? '[^]' : literal(escaped ?? token);
  });
  const expression = new RegExp(`^${source}$`);
  return (name) => expression.test(bytesOf(name));
}
