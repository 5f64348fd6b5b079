import {
  Aws,
  CfnCondition,
  CfnOutput,
  CfnParameter,
  type CfnParameterProps,
  CfnResource,
  DefaultStackSynthesizer,
  Fn,
  Stack,
  Token,
  Validations,
} from 'aws-cdk-lib';
import { type ITable, Table } from 'aws-cdk-lib/aws-dynamodb';
import { type CfnFunction, Code } from 'aws-cdk-lib/aws-lambda';
import { RetentionDays } from 'aws-cdk-lib/aws-logs';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import type { Construct, IConstruct } from 'constructs';
import { CERTIFICATES } from './functions';
import { ListingsMirror } from './listings-mirror';
import { FAMILIES, mirrorSettings, PACES, RATE_LIMIT, RETENTION_DAYS, type Settings } from './settings';
import { DESCRIPTION } from './stack';
import { keptTable } from './tables';
import { DEFAULT_WEB_CAP } from './web-concurrency';

/** A template cannot ask for the account's quota, so it says what to do if that is too low. */
const WEB_CONCURRENCY_ADVICE =
  'How many API requests may run at once. The Lambda quota "Concurrent executions" must be 100 more than this, and a new account ' +
  'may have 10: raise it first, or leave WebEnabled off and run `listings-mirror web --stack` on your machine. 0 is no cap, ' +
  'with which a flood of requests can have webhooks turned away';

export interface PortableStackProps {
  readonly architecture: Settings['architecture'];
  /** The file name of each function's bundle, by function. */
  readonly bundles: Record<string, string>;
}

/**
 * The mirror as a plain CloudFormation template, for someone who has no CDK. It is built with
 * everything on, its settings are parameters, and conditions switch parts of it off.
 */
export class PortableStack extends Stack {
  constructor(scope: Construct, id: string, { architecture, bundles }: PortableStackProps) {
    super(scope, id, {
      description: DESCRIPTION,
      synthesizer: new DefaultStackSynthesizer({ generateBootstrapVersionRule: false }),
    });
    const defaults = mirrorSettings.parse({});
    const text = (name: string, description: string, props: CfnParameterProps): string =>
      new CfnParameter(this, name, { description, ...props }).valueAsString;
    const number = (name: string, description: string, props: CfnParameterProps): number =>
      new CfnParameter(this, name, { description, type: 'Number', ...props }).valueAsNumber;
    const unless = (name: string, parameter: string, value: string): CfnCondition =>
      new CfnCondition(this, name, { expression: Fn.conditionNot(Fn.conditionEquals(Fn.ref(parameter), value)) });
    const off = { default: 'false', allowedValues: ['true', 'false'] };

    const bucketName = text('CodeBucket', 'The bucket, in this region, that holds the zip files', { minLength: 3 });
    const bucket = Bucket.fromBucketName(this, 'Bundles', bucketName);
    // A parameter cannot share its name with a resource, and the function is `Web`.
    text('WebEnabled', 'Serves the HTTP API and the console. See WebConcurrency first', off);
    text('Emulator', 'Only for ministack', off);
    const settings = {
      account: text('Account', 'The label on every record and event. Choose it once', {
        default: defaults.account,
        allowedPattern: '[a-z0-9_-]{1,64}',
      }),
      alertEmail: text('AlertEmail', 'Receives alarms and alerts', { default: '', allowedPattern: '(\\S+@\\S+)?' }),
      alertMaxRating: number('AlertMaxRating', 'A review with this many stars or fewer sends an alert', {
        default: defaults.alertMaxRating,
        allowedValues: ['1', '2', '3', '4', '5'],
      }),
      budgetShare: number('BudgetShare', "The mirror's share of the vendor's rate limits", {
        default: defaults.budgetShare,
        minValue: 0,
        maxValue: 1,
      }),
      pace: text('Pace', 'Whether to spend spare calls on finding lost webhooks sooner', {
        default: defaults.pace,
        allowedValues: [...PACES],
      }) as Settings['pace'],
      families: [
        text('Families', 'What to read over REST, with commas between', {
          default: FAMILIES.join(','),
          allowedPattern: `(${FAMILIES.join('|')})(,(${FAMILIES.join('|')}))*`,
        }),
      ] as Settings['families'],
      apiLagSeconds: number('ApiLagSeconds', "How far the vendor's API may trail its webhooks", {
        default: defaults.apiLagSeconds,
        minValue: 0,
        maxValue: 3600,
      }),
      vendorBaseUrl: text('VendorBaseUrl', "The vendor's origin", {
        default: defaults.vendorBaseUrl,
        allowedPattern: 'https?://[^/\\s]+',
      }),
      vendorTimeoutSeconds: number('VendorTimeoutSeconds', 'How long the vendor may take over one call', {
        default: defaults.vendorTimeoutSeconds,
        minValue: 1,
        maxValue: 30,
      }),
      rateLimit: text('RateLimit', "Your plan's calls in a minute, if the vendor's answers do not say", {
        default: '',
        allowedPattern: `(${RATE_LIMIT})?`,
      }),
      timeZone: text('TimeZone', 'The IANA time zone by which reports count days', {
        default: defaults.timeZone,
        allowedPattern: 'UTC|[A-Za-z_]+(/[A-Za-z0-9_+-]+)+',
      }),
      webConcurrency: number('WebConcurrency', WEB_CONCURRENCY_ADVICE, {
        default: DEFAULT_WEB_CAP,
        minValue: 0,
      }),
      logRetentionDays: number('LogRetentionDays', "How long the functions' own logs are kept", {
        default: defaults.logRetentionDays,
        allowedValues: RETENTION_DAYS.filter((days) => days !== RetentionDays.INFINITE).map(String),
      }),
    };
    const table = (name: 'Records' | 'Config'): ITable => {
      const given = text(`${name}TableName`, 'A table that was restored, or left by an earlier stack', { default: '' });
      const creates = new CfnCondition(this, `Creates${name}`, { expression: Fn.conditionEquals(given, '') });
      const own = keptTable(this, name);
      onlyIf(creates, own);
      const inUse = Token.asString(Fn.conditionIf(creates.logicalId, own.tableName, given));
      return Table.fromTableName(this, `${name}InUse`, inUse);
    };

    Validations.of(this).acknowledge({
      id: 'CloudFormation-Validate::W1001',
      reason: 'An output refers to a conditional table only inside an Fn::If on the same condition.',
    });

    const mirror = new ListingsMirror(this, 'Mirror', {
      architecture,
      web: true,
      recordsTable: table('Records'),
      configTable: table('Config'),
      deferred: { settings, stackName: Aws.STACK_NAME, code: (name) => Code.fromBucket(bucket, bundles[name] ?? `${name}.zip`) },
    });
    const at = (path: string): IConstruct => path.split('/').reduce<IConstruct>((parent, child) => parent.node.findChild(child), mirror);
    const ofType = (...types: string[]): IConstruct[] =>
      mirror.node.findAll().filter((one) => CfnResource.isCfnResource(one) && types.includes(one.cfnResourceType));
    const propertyIf = (condition: CfnCondition, functionId: string, property: string, value: unknown): void => {
      const resource = at(`${functionId}/Function`).node.defaultChild as CfnFunction;
      resource.addPropertyOverride(property, Fn.conditionIf(condition.logicalId, value, Aws.NO_VALUE));
    };

    onlyIf(unless('AdoptsConfig', 'ConfigTableName', ''), at('Outputs/ConfigTableAdopted'));
    const hasEmail = unless('HasAlertEmail', 'AlertEmail', '');
    onlyIf(hasEmail, ...ofType('AWS::SNS::Subscription'), at('Outputs/AlertEmail'), at('Outputs/AlarmEmail'), at('Outputs/AlertTopicArn'));
    for (const id of ['Publisher', 'Relay']) propertyIf(hasEmail, id, 'Environment.Variables.MIRROR_ALERT_TOPIC_ARN', mirror.topic.topicArn);
    onlyIf(unless('HasRateLimit', 'RateLimit', ''), at('Outputs/RateLimit'));

    const hasWeb = unless('HasWeb', 'WebEnabled', 'false');
    onlyIf(hasWeb, at('Web'), at('Monitoring/WebErrors'), at('Outputs/WebUrl'), at('Outputs/WebFunction'));
    const isCapped = new CfnCondition(this, 'CapsWeb', {
      expression: Fn.conditionAnd(hasWeb, Fn.conditionNot(Fn.conditionEquals(Fn.ref('WebConcurrency'), '0'))),
    });
    onlyIf(isCapped, at('Outputs/WebConcurrency'));
    propertyIf(isCapped, 'Web', 'ReservedConcurrentExecutions', Fn.ref('WebConcurrency'));
    propertyIf(isCapped, 'Web', 'Environment.Variables.MIRROR_WEB_CAPPED', 'true');

    const isAws = unless('IsAws', 'Emulator', 'true');
    onlyIf(isAws, ...ofType('AWS::SQS::QueuePolicy', 'AWS::SNS::TopicPolicy'), at('Monitoring/WebhooksSilent'));
    propertyIf(isAws, 'Ingest', 'Environment.Variables.SSL_CERT_FILE', CERTIFICATES);
  }
}

/** Leaves these constructs, with all that is in them, out of the stack unless the condition holds. */
function onlyIf(condition: CfnCondition, ...constructs: IConstruct[]): void {
  for (const one of constructs.flatMap((construct) => construct.node.findAll())) {
    if (CfnResource.isCfnResource(one)) one.cfnOptions.condition = condition;
    if (one instanceof CfnOutput) one.condition = condition;
  }
}
