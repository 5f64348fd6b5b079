import { readFileSync } from 'node:fs';
import { RetentionDays } from 'aws-cdk-lib/aws-logs';
import { z } from 'zod';

export const PACES = ['fast', 'thrifty'] as const;

export const FAMILIES = ['locations', 'listings', 'connections', 'reviews', 'local_posts', 'review_stats', 'social'] as const;
export const RETENTION_DAYS = Object.values(RetentionDays).filter((days) => typeof days === 'number');
export const RATE_LIMIT = '[1-9][0-9]{0,8}((,[1-9][0-9]{0,8}){2})?';
const WEB_CONCURRENCY_HINT = 'give a whole number from 1, or false for no cap';

const text = z.string().trim();
const word = text.toLowerCase();
const tableName = text.regex(/^[\w.-]{3,255}$/, 'give the name of a DynamoDB table, not its ARN');
const timeZone = text.refine(isTimeZone, 'give an IANA time zone, such as Europe/Paris, America/New_York or UTC');

function isTimeZone(name: string): boolean {
  // Intl also takes offsets and abbreviations such as PST, which the functions do not know.
  if (!name.includes('/')) return name.toUpperCase() === 'UTC';
  try {
    new Intl.DateTimeFormat('en', { timeZone: name });
    return true;
  } catch {
    return false;
  }
}

/** Settings that the construct and the app share. docs/settings.md describes each. */
export const mirrorSettings = z.strictObject({
  account: word.regex(/^[a-z0-9_-]{1,64}$/, 'use 1 to 64 of a-z, 0-9, - and _').default('default'),
  architecture: word.pipe(z.enum(['x86_64', 'arm64'])).default('x86_64'),
  alertEmail: text.pipe(z.email('give one email address')).optional(),
  alarmEmail: text.pipe(z.email('give one email address')).optional(),
  alertMaxRating: z.int().min(1).max(5).default(2),
  budgetShare: z.number().gt(0).max(1, 'give a share of at most 1: half is 0.5').default(0.5),
  pace: word.pipe(z.enum(PACES)).default('fast'),
  families: z.array(word.pipe(z.enum(FAMILIES))).min(1, 'name a family, or leave this out for all').optional(),
  apiLagSeconds: z.int().min(0).max(3600).default(30),
  vendorBaseUrl: text
    .regex(/^https?:\/\/[^/\s]+(\/api\/v4)?\/?$/i, 'give an origin, such as https://listingsapi.com')
    .transform((url) => new URL(url).origin)
    .default('https://listingsapi.com'),
  vendorTimeoutSeconds: z.int().min(1).max(30).default(10),
  rateLimit: z.coerce
    .string<string | number>()
    .regex(new RegExp(`^${RATE_LIMIT}$`), 'give the calls in a minute, as in 50, or in a minute, an hour and a day, as in "50,3000,36000"')
    .optional(),
  timeZone: timeZone.default('UTC'),
  web: z.boolean().default(false),
  webConcurrency: z
    .union([z.int().min(1, WEB_CONCURRENCY_HINT), z.literal(false)], WEB_CONCURRENCY_HINT)
    .optional(),
  dashboard: z.boolean().default(false),
  logRetentionDays: z.literal(RETENTION_DAYS).default(RetentionDays.ONE_MONTH),
  emulator: z.boolean().default(false),
});

/** A settings file. It names existing resources, where the construct takes the resources themselves. */
export const stackSettings = mirrorSettings.extend({
  eventBusName: text.regex(/^[\w./-]{1,256}$/, 'give the name of a bus in this account and region, not its ARN').optional(),
  topicArn: text.regex(/^arn:[\w-]+:sns:[\w-]+:\d{12}:[\w-]+$/, 'give the ARN of a standard SNS topic').optional(),
  recordsTableName: tableName.optional(),
  configTableName: tableName.optional(),
});

export type MirrorSettings = z.input<typeof mirrorSettings>;
export type StackSettings = z.input<typeof stackSettings>;
/** Checked, with every default filled in. */
export type Settings = z.output<typeof mirrorSettings>;
export type FileSettings = z.output<typeof stackSettings>;

/** A mistake that the user can fix, and that needs no stack trace. */
export class SettingsError extends Error {}

export function check<Schema extends z.ZodObject>(schema: Schema, input: unknown, source: string): z.output<Schema> {
  const parsed = schema.safeParse(input);
  if (parsed.success) return parsed.data;
  const problems = parsed.error.issues.map((issue) =>
    issue.code === 'unrecognized_keys'
      ? `unknown setting ${issue.keys.join(', ')}; the settings are ${Object.keys(schema.shape).join(', ')}`
      : `${issue.path.join('.') || 'settings'}: ${issue.message}`,
  );
  throw new SettingsError(problems.map((problem) => `${source}: ${problem}`).join('\n'));
}

/** The settings in a JSON file, or the defaults when there is no file to read. */
export function readSettings(path: string | undefined): FileSettings {
  return path ? check(stackSettings, readJson(path), path) : stackSettings.parse({});
}

/** The settings that a valid file gives a value. */
export function namesIn(path: string | undefined): string[] {
  return path ? Object.keys(readJson(path) as object) : [];
}

function readJson(path: string): unknown {
  try {
    return JSON.parse(new TextDecoder().decode(readFileSync(path)));
  } catch (error) {
    throw new SettingsError(`${path} must be a UTF-8 JSON file like infra/stacks/example.json: ${String(error)}`);
  }
}
