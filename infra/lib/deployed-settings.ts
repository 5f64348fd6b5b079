// Reads a stack's settings back from CloudFormation, to keep a deploy from dropping any of them.
//
// They are read from the template, and not from a copy that each deploy would store, so that this
// works for a stack of any release.
import { isDeepStrictEqual } from 'node:util';
import { RetentionDays } from 'aws-cdk-lib/aws-logs';
import { FAMILIES, type FileSettings, SettingsError } from './settings';

interface Resource {
  readonly Type: string;
  readonly Properties?: Record<string, unknown>;
}

/** What `scripts/deployed_stack.py` prints. */
export interface DeployedStack {
  readonly template: {
    readonly Description?: string;
    readonly Resources?: Record<string, Resource | undefined>;
    readonly Outputs?: Record<string, { readonly Value: unknown } | undefined>;
  };
  readonly parameters: Record<string, string | undefined>;
}

type Name = keyof FileSettings;

/** A value is undefined if the stack goes without it, or is from before there was such a setting. */
export type DeployedSettings = Record<Name, unknown>;

export interface Reversion {
  readonly name: Name;
  readonly from: unknown;
  readonly to: unknown;
}

/** What the settings that hold data leave behind when they revert. */
const EFFECTS: Partial<Record<Name, string>> = {
  account: 'Under another label the mirror starts empty.',
  recordsTableName: 'An empty table would take its place.',
  configTableName: 'An empty table would take its place, without your destinations, keys and accounts.',
  eventBusName: 'The rules on that bus would get nothing more.',
  web: 'Its URL would be deleted for good.',
};

export function deployedSettings(name: string, stack: DeployedStack): DeployedSettings {
  if (!stack.template.Description?.startsWith('listings-mirror:')) {
    throw new SettingsError(`The stack ${name} holds something else, which this deploy would delete: choose another STACK.`);
  }
  return 'CodeBucket' in stack.parameters ? ofRelease(stack) : ofCdk(stack);
}

/** The deployed settings that would go back to their defaults, because the file does not name them. */
export function reversions(deployed: DeployedSettings, next: FileSettings, named: string[]): Reversion[] {
  return (Object.keys(deployed) as Name[])
    .filter((name) => !named.includes(name) && deployed[name] !== undefined && !isDeepStrictEqual(deployed[name], next[name]))
    .filter((name) => name !== 'webConcurrency' || next.web)
    .map((name) => ({ name, from: deployed[name], to: next[name] }));
}

export function describeReversions(stack: string, file: string, found: Reversion[]): string {
  const shown = (value: unknown): string => (value === undefined ? 'unset' : JSON.stringify(value));
  const lines = found.map(({ name, from, to }) => `  ${name}: ${shown(from)} would become ${shown(to)}. ${EFFECTS[name] ?? ''}`.trimEnd());
  return [
    `Nothing was deployed, because the stack ${stack} has settings that are not in ${file}:`,
    ...lines,
    'To keep them, add these to that file:',
    `  ${JSON.stringify(Object.fromEntries(found.map(({ name, from }) => [name, from])))}`,
    `To give them up, deploy with RESET=${found.map(({ name }) => name).join(',')}`,
  ].join('\n');
}

function ofCdk({ template: { Resources: resources = {}, Outputs: outputs = {} } }: DeployedStack): DeployedSettings {
  // The output for a resource of the stack's own is a reference, and that for an existing one is its name.
  const output = (key: string): string | undefined => {
    const value = outputs[key]?.Value;
    return typeof value === 'string' ? value : undefined;
  };
  const ofType = (type: string): Resource[] => Object.values(resources).filter((one): one is Resource => one?.Type === type);
  const isForAlarms = ({ Properties }: Resource): boolean => isDeepStrictEqual(Properties?.TopicArn, { Ref: 'AlarmTopic' });
  const subscriptions = ofType('AWS::SNS::Subscription');
  const relay = resources.Relay?.Properties?.Environment as { Variables: Record<string, unknown> } | undefined;
  return {
    account: output('Account'),
    recordsTableName: output('RecordsTable'),
    configTableName: output('ConfigTable'),
    eventBusName: output('EventBusName'),
    topicArn: output('AlertTopicArn'),
    alertEmail: subscriptions.find((one) => !isForAlarms(one))?.Properties?.Endpoint,
    alarmEmail: subscriptions.find(isForAlarms)?.Properties?.Endpoint,
    alertMaxRating: number(output('AlertMaxRating')),
    budgetShare: number(output('BudgetShare')),
    pace: output('Pace'),
    families: families(output('Families')),
    apiLagSeconds: number(output('ApiLagSeconds')),
    vendorBaseUrl: output('VendorBaseUrl'),
    vendorTimeoutSeconds: number(output('VendorTimeoutSeconds')),
    rateLimit: output('RateLimit'),
    timeZone: relay?.Variables.MIRROR_TIME_ZONE,
    web: 'Web' in resources,
    webConcurrency: resources.Web && (resources.Web.Properties?.ReservedConcurrentExecutions ?? false),
    dashboard: 'Dashboard' in resources,
    architecture: architecture(resources.Ingest),
    // CDK leaves the property out for logs that are kept for ever.
    logRetentionDays: resources.IngestLogs?.Properties?.RetentionInDays ?? RetentionDays.INFINITE,
    emulator: ofType('AWS::SQS::QueuePolicy').length === 0,
  };
}

function ofRelease({ template, parameters }: DeployedStack): DeployedSettings {
  const given = (key: string): string | undefined => (parameters[key] === '' ? undefined : parameters[key]);
  const [web, cap] = [parameters.WebEnabled === 'true', number(parameters.WebConcurrency)];
  return {
    account: parameters.Account,
    recordsTableName: given('RecordsTableName'),
    configTableName: given('ConfigTableName'),
    eventBusName: undefined,
    topicArn: undefined,
    alertEmail: given('AlertEmail'),
    alarmEmail: undefined,
    alertMaxRating: number(parameters.AlertMaxRating),
    budgetShare: number(parameters.BudgetShare),
    pace: parameters.Pace,
    families: families(parameters.Families),
    apiLagSeconds: number(parameters.ApiLagSeconds),
    vendorBaseUrl: parameters.VendorBaseUrl,
    vendorTimeoutSeconds: number(parameters.VendorTimeoutSeconds),
    rateLimit: given('RateLimit'),
    timeZone: parameters.TimeZone,
    web,
    webConcurrency: web ? cap !== 0 && cap : undefined,
    dashboard: false,
    architecture: architecture(template.Resources?.Ingest),
    logRetentionDays: number(parameters.LogRetentionDays),
    emulator: parameters.Emulator === 'true',
  };
}

function number(text: string | undefined): number | undefined {
  return text === undefined ? undefined : Number(text);
}

/** Naming every family is the same as naming none. */
function families(text: string | undefined): string[] | undefined {
  const named = text?.split(',');
  return FAMILIES.every((family) => named?.includes(family)) ? undefined : named;
}

function architecture(lambda: Resource | undefined): string | undefined {
  return (lambda?.Properties?.Architectures as string[] | undefined)?.[0];
}
