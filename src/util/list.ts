export interface Linked<T> {
  previous: T | undefined;
  next: T | undefined;
}

/** A queue whose items carry their own links, so that any of them leaves in constant time. */
export class List<T extends Linked<T>> {
  first: T | undefined;
  private last: T | undefined;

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
