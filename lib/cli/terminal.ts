/** Shows control characters as escapes, so that a name cannot drive the terminal or fake a line. */
function printable(text: string): string {
  return text.replace(
    /[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

/** One line on standard error. */
export function printNote(line: string): void {
  process.stderr.write(`${printable(line)}\n`);
}

/** Prints `result` as one line of JSON if that was asked for, and else the lines for people. */
export function printReport(
  { json }: { json?: boolean },
  result: unknown,
  lines: () => readonly string[],
  stream: NodeJS.WritableStream = process.stdout,
): void {
  const shown = json ? [JSON.stringify(result, showErrors)] : lines();
  stream.write(shown.map((line) => `${printable(line)}\n`).join(''));
}

function showErrors(_key: string, value: unknown): unknown {
  return value instanceof Error ? { code: (value as NodeJS.ErrnoException).code, message: value.message } : value;
}
