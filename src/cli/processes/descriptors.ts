import { existsSync, fstatSync, lstatSync, readdirSync, type Stats } from 'node:fs';

/**
 * The descriptors above 2 that our caller gave us. Node marks them close-on-exec, like its own, so they are
 * told apart by kind, and before any other module opens something.
 */
export const INHERITED_DESCRIPTORS: number[] = process.platform === 'win32' ? [] : findInherited();

function findInherited(): number[] {
  const open = listOpen();
  const isEventLoop = (stats: Stats): boolean =>
    !(stats.isFIFO() || stats.isSocket() || stats.isCharacterDevice() || stats.isBlockDevice()) &&
    !(stats.isFile() || stats.isDirectory());
  const firstOfNode = Math.min(...open.filter(({ stats }) => isEventLoop(stats)).map(({ fd }) => fd));

  /** Node holds both ends of its pipes, and opens them after an event loop. Only Linux shows which ends pair. */
  const isPipeOfNode = ({ fd, stats }: Descriptor): boolean =>
    stats.isFIFO() && (process.platform !== 'linux' || (fd > firstOfNode && hasBothEnds(stats.ino)));
  const hasBothEnds = (pipe: number): boolean =>
    new Set(open.filter(({ stats }) => stats.ino === pipe).map(({ fd }) => accessOf(fd))).size > 1;

  return open.filter((entry) => !isEventLoop(entry.stats) && !isPipeOfNode(entry)).map(({ fd }) => fd);
}

/** The link's permissions say whether the descriptor reads or writes. */
function accessOf(fd: number): number {
  return lstatSync(`/proc/self/fd/${fd}`).mode;
}

interface Descriptor {
  fd: number;
  stats: Stats;
}

function listOpen(): Descriptor[] {
  const directory = process.platform === 'linux' ? '/proc/self/fd' : '/dev/fd';
  return (existsSync(directory) ? readdirSync(directory) : []).map(Number).flatMap((fd) => {
    try {
      return fd > 2 ? { fd, stats: fstatSync(fd) } : [];
    } catch {
      return []; // The listing's own descriptor, closed by now.
    }
  });
}
