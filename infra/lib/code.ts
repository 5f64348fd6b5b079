import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Code } from 'aws-cdk-lib/aws-lambda';
import { type Settings, SettingsError } from './settings';

/** The offset of `e_machine` in an ELF header, and its value for each architecture. */
const MACHINE_OFFSET = 18;
const MACHINE = { x86_64: 0x3e, arm64: 0xb7 };

/**
 * A function's code, from `<directory>/<name>/bootstrap`. Lambda accepts a binary for the wrong
 * processor and then fails every call, and the vendor never retries, so that is refused here.
 */
export function builtCode(directory: string, name: string, architecture: Settings['architecture']): Code {
  const binary = join(directory, name, 'bootstrap');
  if (!existsSync(binary)) {
    throw new SettingsError(`${binary} is missing: run \`make build\``);
  }
  const bytes = readFileSync(binary);
  if (bytes.toString('latin1', 0, 4) !== '\x7fELF' || bytes[MACHINE_OFFSET] !== MACHINE[architecture]) {
    throw new SettingsError(`${binary} is not a Linux ${architecture} program: run \`make build\` for this stack`);
  }
  // `cargo lambda deploy` leaves a bootstrap.zip there.
  return Code.fromAsset(join(directory, name), { exclude: ['*', '.*', '!bootstrap'] });
}
