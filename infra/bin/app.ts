// The CDK app. Its context: `stack` (the name), `settings` (a JSON file), `code` (the built functions),
// `reservable` (how much Lambda concurrency the account can reserve for the web function).
import { App, Validations } from 'aws-cdk-lib';
import { AwsSolutionsChecks } from 'cdk-nag';
import { ListingsMirrorStack } from '../lib';
import { readSettings, SettingsError } from '../lib/settings';
import { fitWebConcurrency } from '../lib/web-concurrency';
import { reportingMistakes } from './mistakes';

reportingMistakes(() => {
  const app = new App();
  const context = (key: string): string | undefined => (app.node.tryGetContext(key) as string | undefined)?.trim();
  const name = context('stack') ?? 'listings-mirror';
  if (!/^[A-Za-z][A-Za-z0-9-]*$/.test(name)) {
    throw new SettingsError(`"${name}" cannot name a stack: start with a letter, and use letters, digits and -`);
  }
  const settings = readSettings(context('settings'));
  const reservable = context('reservable');
  if (reservable) settings.webConcurrency = fitWebConcurrency(settings.webConcurrency, Number(reservable));
  new ListingsMirrorStack(app, name, { settings, codeDirectory: context('code') });
  Validations.of(app).addPlugins(new AwsSolutionsChecks(app));
});
