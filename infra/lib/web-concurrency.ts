import { type Settings, SettingsError } from './settings';

/** Enough for a few busy programs and some that wait on `/v1/changes`. */
const DEFAULT_CAP = 20;

/** Whether the stack would reserve concurrency for the web function, if the account's quota allows. */
export function wantsWebCap({ web, webConcurrency }: Settings): boolean {
  return web && webConcurrency !== false;
}

/**
 * The `webConcurrency` to deploy with, in an account where the web function can reserve `reservable`.
 *
 * The only way to cap a function is to reserve concurrency for it, and reserving more than the quota
 * allows fails the deploy. So the default shrinks to fit, and a number that was asked for is refused
 * before anything has changed.
 */
export function fitWebConcurrency(asked: Settings['webConcurrency'], reservable: number): number | false {
  if (asked === undefined) return reservable > 0 ? Math.min(DEFAULT_CAP, reservable) : false;
  if (asked !== false && asked > reservable) {
    throw new SettingsError(
      `webConcurrency is ${asked}, but this account can reserve only ${reservable}: leave the setting out, ` +
        'or raise the Lambda quota "Concurrent executions" in Service Quotas',
    );
  }
  return asked;
}
