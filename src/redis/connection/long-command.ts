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
export class LongCommand extends Command {
  private readonly text: string;

  constructor(words: readonly string[]) {
    super(words[0]!, [], { replyEncoding: 'utf8' });
    const guess = encode(words, true);
    this.text = Buffer.byteLength(guess) === guess.length ? guess : encode(words, false);
  }

  override toWritable(): string {
    return this.text;
  }
}
