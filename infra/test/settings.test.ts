import assert from 'node:assert/strict';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { builtCode } from '../lib/code';
import { readSettings } from '../lib/settings';
import { synthesize } from './support';

const directory = mkdtempSync(join(tmpdir(), 'settings-'));
after(() => rmSync(directory, { recursive: true }));

function read(text: string): ReturnType<typeof readSettings> {
  const path = join(directory, 'prod.json');
  writeFileSync(path, text);
  return readSettings(path);
}

test('the example file is valid', () => {
  assert.equal(readSettings(`${__dirname}/../stacks/example.json`).alertEmail, 'reviews@example.com');
});

test('a file as a Windows editor saves it and a person types it gives clean settings', () => {
  const settings = read(
    '\uFEFF{\r\n"account": " Acme ", "families": ["Reviews "], "architecture": "ARM64",\r\n' +
      '"vendorBaseUrl": "https://Vendor.example.com/api/v4/"}\r\n',
  );
  assert.deepEqual(
    [settings.account, settings.families, settings.architecture, settings.vendorBaseUrl],
    ['acme', ['reviews'], 'arm64', 'https://vendor.example.com'],
  );
});

test('a mistake is refused with the setting and the fix', () => {
  const mistakes: [string, RegExp][] = [
    ['{"alertEmial": "a@example.com"}', /unknown setting alertEmial; the settings are .*alertEmail/],
    ['{"alertEmail": "a@example.com, b@example.com"}', /alertEmail: give one email address/],
    ['{"budgetShare": 50}', /budgetShare: .*half is 0\.5/],
    ['{"pace": "slow"}', /pace: .*"thrifty"/],
    ['{"alertMaxRating": 6}', /alertMaxRating: .*<=5/],
    ['{"families": ["review"]}', /families\.0: .*"reviews"/],
    ['{"account": "a#b"}', /account: use 1 to 64 of/],
    ['{"logRetentionDays": 10}', /logRetentionDays: .*7\|14/],
    ['{"eventBusName": "arn:aws:events:eu-west-1:111122223333:event-bus/a"}', /eventBusName: .*not its ARN/],
    ['{"topicArn": "on-call"}', /topicArn: give the ARN/],
    ['{"timeZone": "Europe/Pariss"}', /timeZone: give an IANA time zone/],
    ['{"timeZone": "PST"}', /timeZone: give an IANA time zone/],
    ['{"timeZone": "+02:00"}', /timeZone: give an IANA time zone/],
    ['{"webConcurrency": 0}', /webConcurrency: .*or false for no cap/],
    ['{"webConcurrency": "10"}', /webConcurrency: .*or false for no cap/],
    ['{"dashboard": true,}', /prod\.json must be a UTF-8 JSON file/],
  ];
  for (const [text, message] of mistakes) assert.throws(() => read(text), message);
});

test('a stack name that AWS would refuse halfway through is refused at once', () => {
  assert.throws(() => synthesize({}, 'a'.repeat(54)), /at most 53 characters/);
  assert.throws(() => synthesize({}, 'default'), /choose another name/);
});

test('code that is missing, or built for another processor, is refused', () => {
  assert.throws(() => builtCode(directory, 'ingest', 'x86_64'), /bootstrap is missing: run `make build`/);

  const x86Header = Buffer.alloc(64);
  x86Header.write('\x7fELF', 'latin1');
  x86Header.writeUInt16LE(0x3e, 18);
  mkdirSync(join(directory, 'ingest'));
  writeFileSync(join(directory, 'ingest', 'bootstrap'), x86Header);
  assert.doesNotThrow(() => builtCode(directory, 'ingest', 'x86_64'));
  assert.throws(() => builtCode(directory, 'ingest', 'arm64'), /is not a Linux arm64 program/);
});
