/** Characters that move the cursor, reorder text or hide. Anyone who can name a lock can send them. */
const UNPRINTABLE = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

/** Escapes as JSON does, so that the result is the same in text and still parses in JSON. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (character) =>
    character
      .split('')
      .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)
      .join(''),
  );
}

/** Everything that the command line prints: results on stdout, all else on stderr. */
export class Output {
  readonly #passwords: string[] = [];

  constructor(public json = false) {}

  conceal(passwords: string[]): void {
    this.#passwords.push(...passwords.filter(Boolean));
  }

  result(data: unknown, lines: string[]): void {
    this.#write(process.stdout, data, lines);
  }

  /** For what is not the result, or while stdout belongs to a command. */
  note(data: unknown, lines: string[]): void {
    this.#write(process.stderr, data, lines);
  }

  problem(level: 'error' | 'warning', code: string, text: string): void {
    // Redis quotes the arguments of a command that it does not know, be it AUTH or HELLO.
    const message = this.#passwords
      .reduce((rest, password) => rest.replaceAll(password, '***'), text)
      .replace(/\/\/\S*@/g, '//***@');
    this.note({ [level]: { code, message } }, [`latchwork: ${level}: ${message.replaceAll('\n', ' ')}`]);
  }

  #write(stream: NodeJS.WriteStream, data: unknown, lines: string[]): void {
    const shown = this.json ? [JSON.stringify(data)] : lines;
    stream.write(shown.map((line) => `${printable(line)}\n`).join(''));
  }
}
