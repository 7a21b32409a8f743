/** Characters that move the cursor, reorder text or hide. Anyone who can name a lock can send them. */
const UNPRINTABLE = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

const [HOME, ERASE_LINE, ERASE_BELOW] = ['\u001b[H', '\u001b[2K', '\u001b[J'];
const [NO_WRAP, WRAP] = ['\u001b[?7l', '\u001b[?7h'];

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

  /** Whether `redraw` replaces the last picture. Otherwise one follows another. */
  get redraws(): boolean {
    return process.stdout.isTTY && !this.json && process.env.TERM !== 'dumb';
  }

  /** It leaves the terminal's modes as they were, so that a signal may end the process at any time. */
  redraw(data: unknown, lines: string[]): void {
    if (!this.redraws) return this.result(data, [...lines, '']);
    // The cursor needs the last row. A terminal that does not know its size says 0.
    const room = Math.max((process.stdout.rows || Infinity) - 1, 1);
    const shown =
      lines.length > room ? [...lines.slice(0, room - 1), `... and ${lines.length - room + 1} more`] : lines;
    const width = process.stdout.columns || Infinity;
    const fit = (line: string): string => (line.length > width ? `${line.slice(0, width - 3)}...` : line);
    // Wide characters could still make a line wrap.
    const picture = shown.map((line) => `${ERASE_LINE}${fit(printable(line))}\n`).join('');
    process.stdout.write(HOME + NO_WRAP + picture + WRAP + ERASE_BELOW);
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
