import { ChurnMap } from '../util/churn-map.js';
import { List } from '../util/list.js';
import { type Primitive, waitsAlone } from './primitive.js';
import { Room, type RoomKeeper } from './room.js';

/** Where a client's callers wait. A room is here only while it has a waiter. */
export class Rooms implements RoomKeeper {
  private readonly shared = new ChurnMap<Room>();
  /** The rooms of those who wait alone, by name, in order of arrival. */
  private readonly files = new ChurnMap<List<Room>>();

  sharedRoom(id: string): Room | undefined {
    return this.shared.size > 0 ? this.shared.get(id) : undefined;
  }

  firstInFile(id: string): Room | undefined {
    return this.files.size > 0 ? this.files.get(id)?.first : undefined;
  }

  roomFor(primitive: Primitive): Room {
    const { id } = primitive;
    const known = waitsAlone(primitive) ? undefined : this.shared.get(id);
    if (known) return known;
    const room = new Room(primitive, this);
    if (waitsAlone(primitive)) this.fileOf(id).push(room);
    else this.shared.set(id, room);
    return room;
  }

  drop(room: Room, primitive: Primitive): void {
    if (!waitsAlone(primitive)) return this.shared.delete(primitive.id);
    const file = this.fileOf(primitive.id);
    file.remove(room);
    if (!file.first) this.files.delete(primitive.id);
  }

  all(): Room[] {
    return [...this.shared.values(), ...[...this.files.values()].flatMap((file) => file.toArray())];
  }

  private fileOf(id: string): List<Room> {
    let file = this.files.get(id);
    if (!file) this.files.set(id, (file = new List()));
    return file;
  }
}
