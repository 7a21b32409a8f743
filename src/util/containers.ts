export interface Linked<T> {
  previous: T | undefined;
  next: T | undefined;
}

/** A queue whose items carry their own links, so that any of them leaves in constant time. */
export class List<T extends Linked<T>> {
  first: T | undefined = undefined;
  private last: T | undefined = undefined;

  push(item: T): void {
    item.previous = this.last;
    if (this.last) this.last.next = item;
    else this.first = item;
    this.last = item;
  }

  remove(item: T): void {
    if (item.previous) item.previous.next = item.next;
    else this.first = item.next;
    if (item.next) item.next.previous = item.previous;
    else this.last = item.previous;
    item.previous = item.next = undefined;
  }

  /** A copy, for loops that remove items. */
  toArray(): T[] {
    const items: T[] = [];
    for (let item = this.first; item; item = item.next) items.push(item);
    return items;
  }
}

const MIN_DELETIONS = 1024;

/**
 * A map for short-lived entries. V8 links each table that a Map outgrows to its successor, so once one table
 * is in the old generation it keeps all later ones, with their entries, alive until a full collection.
 * Moving to a new Map now and then cuts that chain.
 */
export class ChurnMap<Value> {
  private map = new Map<string, Value>();
  private deletions = 0;

  get size(): number {
    return this.map.size;
  }

  get(key: string): Value | undefined {
    return this.map.get(key);
  }

  set(key: string, value: Value): void {
    this.map.set(key, value);
  }

  delete(key: string): void {
    this.map.delete(key);
    if (++this.deletions < MIN_DELETIONS + 4 * this.map.size) return;
    this.deletions = 0;
    this.map = new Map(this.map);
  }

  values(): Iterable<Value> {
    return this.map.values();
  }
}
