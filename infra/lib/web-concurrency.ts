import { type Settings, SettingsError } from './settings';

/** Enough for a few busy programs and some that wait on `/v1/changes`. */
export const DEFAULT_WEB_CAP = 20;

/** Whether the stack would reserve concurrency for the web function, if the account's quota allows. */
export function wantsWebCap({ web, webConcurrency }: Settings): boolean {
  return web && webConcurrency !== false;
}

/**
 * The `webConcurrency` to deploy with, in an account where the web function can reserve `reservable`.
 *
 * The only way to cap a function is to reserve concurrency for it, and reserving more than the quota
 * allows fails the deploy. So the default shrinks to fit, and a number that was asked for is refused
 * before anything has changed. Going without a cap can cost webhooks, so it has to be asked for.
 */
export function fitWebConcurrency(asked: Settings['webConcurrency'], reservable: number): number | false {
  if (asked === false) return false;
  if (reservable === 0) {
    throw new SettingsError(
      'This account can reserve no Lambda concurrency, so the web function cannot be capped, and anyone who floods its URL ' +
        'could have webhooks turned away and lost. Raise the Lambda quota "Concurrent executions" in Service Quotas, ' +
        'which costs nothing. Or turn web off, or accept the risk with "webConcurrency": false.',
    );
  }
  if (asked === undefined) return Math.min(DEFAULT_WEB_CAP, reservable);
  if (asked > reservable) {
    throw new SettingsError(
      `webConcurrency is ${asked}, but this account can reserve only ${reservable}: leave the setting out, ` +
        'or raise the Lambda quota "Concurrent executions" in Service Quotas',
    );
  }
  return asked;
}
