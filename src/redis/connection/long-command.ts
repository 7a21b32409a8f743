import { Command } from 'ioredis';

const PREFIXES = Array.from({ length: 256 }, (_, length) => `\r\n$${length}\r\n`);

function encode(words: readonly string[], ascii: boolean): string {
  let text = `*${words.length}`;
  for (const word of words) {
    const length = ascii ? word.length : Buffer.byteLength(word);
    text += (PREFIXES[length] ?? `\r\n$${length}\r\n`) + word;
  }
  return `${text}\r\n`;
}

/** A command of many words. ioredis measures and copies each several times, which costs more than the locks. */
export function longCommand(words: readonly string[]): Command {
  const guess = encode(words, true);
  const text = Buffer.byteLength(guess) === guess.length ? guess : encode(words, false);
  // Not a subclass, which could not even be defined where a test has mocked ioredis.
  const command = new Command(words[0]!, [], { replyEncoding: 'utf8' });
  command.toWritable = () => text;
  return command;
}
