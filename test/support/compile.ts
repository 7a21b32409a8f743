import { mkdir, mkdtemp } from 'node:fs/promises';
import { resolve } from 'node:path';
import ts from 'typescript';

const parsedFiles = new Map<string, ts.SourceFile | undefined>();

/** A git-ignored directory inside the package, where `latchwork` resolves to the bundle. */
export async function makeBuildDirectory(): Promise<string> {
  await mkdir('.cache', { recursive: true });
  return resolve(await mkdtemp('.cache/compiled-'));
}

/** Compiles `files` as a strict project would. Gives the JavaScript of each, and the complaints about it. */
export function compile(files: string[], options: ts.CompilerOptions = {}) {
  const settings = {
    strict: true,
    target: ts.ScriptTarget.ES2022,
    module: ts.ModuleKind.NodeNext,
    lib: ['lib.es2023.d.ts', 'lib.esnext.disposable.d.ts'],
    types: ['node'],
    // The tests' build step writes no declarations.
    paths: { latchwork: [resolve('src/index.ts')] },
    ...options,
  };
  const host = ts.createCompilerHost(settings);
  const { getSourceFile } = host;
  host.getSourceFile = (file, ...rest) => {
    if (!parsedFiles.has(file)) parsedFiles.set(file, getSourceFile(file, ...rest));
    return parsedFiles.get(file);
  };
  const program = ts.createProgram(files, settings, host);
  return files.map((file) => {
    const source = program.getSourceFile(file);
    const problems = [...program.getSyntacticDiagnostics(source), ...program.getSemanticDiagnostics(source)];
    let javascript = '';
    program.emit(source, (_path, text) => (javascript = text));
    return { javascript, problems: ts.formatDiagnostics(problems, host) };
  });
}
