import { CfnOutput, RemovalPolicy, Stack, Token, Validations } from 'aws-cdk-lib';
import type * as cloudwatch from 'aws-cdk-lib/aws-cloudwatch';
import type * as dynamodb from 'aws-cdk-lib/aws-dynamodb';
import * as events from 'aws-cdk-lib/aws-events';
import * as iam from 'aws-cdk-lib/aws-iam';
import { Code, FunctionUrlAuthType } from 'aws-cdk-lib/aws-lambda';
import { CfnSecret } from 'aws-cdk-lib/aws-secretsmanager';
import * as sns from 'aws-cdk-lib/aws-sns';
import { EmailSubscription } from 'aws-cdk-lib/aws-sns-subscriptions';
import { Construct } from 'constructs';
import { furtherSecrets } from './accounts';
import { builtCode } from './code';
import * as functions from './functions';
import { Monitoring } from './monitoring';
import { pin } from './pin';
import { Queues } from './queues';
import { check, type MirrorSettings, mirrorSettings, type Settings, SettingsError } from './settings';
import { Tables } from './tables';

/** A function's name, which is the stack's and "-reconciler" at the longest, has at most 64 characters. */
const MAX_STACK_NAME = 53;

export interface ListingsMirrorProps extends MirrorSettings {
  /**
   * Where `cargo lambda build` put the functions.
   * @default the template takes each function's S3 bucket and key as parameters
   */
  readonly codeDirectory?: string;
  /** @default a new bus, named after the stack */
  readonly eventBus?: events.IEventBus;
  /**
   * Receives alerts, and alarms unless `alarmEmail` is set. Its policy must let CloudWatch publish.
   * @default a new topic
   */
  readonly topic?: sns.ITopic;
  /**
   * A records table that was restored from a backup, or left by an earlier stack.
   * @default a new table
   */
  readonly recordsTable?: dynamodb.ITable;
  /**
   * A table of destinations and API keys that was restored from a backup, or left by an earlier stack.
   * @default a new table
   */
  readonly configTable?: dynamodb.ITable;
  /** What a template is told only when it is deployed. These settings are tokens, and so are not checked. */
  readonly deferred?: {
    readonly settings: Partial<Settings>;
    readonly stackName: string;
    readonly code: (binary: string) => Code;
  };
}

/**
 * A mirror of one or more Listings API accounts. A stack holds one at most, because the command line finds
 * it by the stack's name and outputs.
 */
export class ListingsMirror extends Construct {
  /** The URL to give the vendor. */
  readonly webhookUrl: string;
  /** The HTTP API's URL, if `web` is on. */
  readonly webUrl: string | undefined;
  readonly recordsTable: dynamodb.ITable;
  /** Carries changes and vendor events. */
  readonly eventBus: events.IEventBus;
  /** Carries alerts, and alarms unless `alarmEmail` is set. */
  readonly topic: sns.ITopic;
  /** Carries alarms. Without `alarmEmail` it is `topic`. */
  readonly alarmTopic: sns.ITopic;
  /** Lets a website query the records of the first account's locations, and nothing else. */
  readonly websiteReadPolicy: iam.IManagedPolicy;
  readonly alarms: cloudwatch.IAlarm[];

  constructor(scope: Construct, id: string, props: ListingsMirrorProps = {}) {
    super(scope, id);
    const { codeDirectory, eventBus, topic, recordsTable, configTable, deferred, ...given } = props;
    const settings = { ...check(mirrorSettings, given, this.node.path), ...deferred?.settings };
    const { stackName } = deferred ?? Stack.of(this);
    if (!Token.isUnresolved(stackName) && stackName.length > MAX_STACK_NAME) {
      throw new SettingsError(`the stack name ${stackName} is too long: use at most ${MAX_STACK_NAME} characters`);
    }

    const tables = new Tables(this, 'Tables', { records: recordsTable, config: configTable });
    const queues = new Queues(this, 'Queues', settings.emulator);
    this.recordsTable = tables.records;
    this.eventBus = eventBus ?? this.newBus(stackName);
    this.topic = topic ?? this.newTopic('Topic', settings.emulator);
    if (settings.alertEmail) this.topic.addSubscription(new EmailSubscription(settings.alertEmail));
    this.alarmTopic = this.topic;
    if (settings.alarmEmail) {
      this.alarmTopic = this.newTopic('AlarmTopic', settings.emulator);
      this.alarmTopic.addSubscription(new EmailSubscription(settings.alarmEmail));
    }

    const wiring: functions.Wiring = {
      settings,
      stackName,
      code:
        deferred?.code ??
        ((binary) => (codeDirectory ? builtCode(codeDirectory, binary, settings.architecture) : Code.fromCfnParameters())),
      tables,
      queues,
      bus: this.eventBus,
      alertTopic: settings.alertEmail || topic ? this.topic : undefined,
      webhookSecretArn: this.emptySecret('WebhookSecret', 'The signing secret of Listings API webhooks'),
      apiKeySecretArn: this.emptySecret('ApiKeySecret', 'The Listings API key that listings-mirror reads with'),
      further: furtherSecrets(stackName),
    };
    const ingest = functions.ingest(this, wiring);
    const { function: reconciler, schedule } = functions.reconciler(this, wiring);
    const consumer = functions.consumer(this, wiring, reconciler);
    const relay = functions.relay(this, wiring, schedule);
    const publisher = functions.publisher(this, wiring, relay);
    const web = settings.web ? functions.web(this, wiring) : undefined;
    this.webUrl = web?.url;

    // The vendor cannot sign requests for IAM; ingest checks the vendor's own signature.
    this.webhookUrl = pin(ingest.addFunctionUrl({ authType: FunctionUrlAuthType.NONE }), 'IngestUrl').url;

    const websiteReadPolicy = new iam.ManagedPolicy(this, 'WebsiteReadPolicy', {
      description: "Query a location's records in listings-mirror",
      statements: [
        new iam.PolicyStatement({
          actions: ['dynamodb:Query'],
          resources: tables.recordIndexArns('by_location'),
          conditions: { 'ForAllValues:StringLike': { 'dynamodb:LeadingKeys': [`${settings.account}#*`] } },
        }),
      ],
    });
    this.websiteReadPolicy = pin(websiteReadPolicy, 'WebsiteReadPolicy');

    this.alarms = new Monitoring(this, 'Monitoring', {
      ingest,
      consumer,
      reconciler,
      publisher,
      relay,
      web: web?.function,
      queues,
      topic: this.alarmTopic,
      settings,
      stackName,
    }).alarms;

    this.addOutputs({
      WebhookUrl: this.webhookUrl,
      WebUrl: this.webUrl,
      Account: settings.account,
      RecordsTable: tables.records.tableName,
      LogTable: tables.log.tableName,
      ControlTable: tables.control.tableName,
      ConfigTable: tables.config.tableName,
      ConfigTableAdopted: configTable && 'true',
      QueueUrl: queues.deliveries.queueUrl,
      DeadLetterQueueUrl: queues.deadLetters.queueUrl,
      EventBusName: this.eventBus.eventBusName,
      WebhookSecretArn: wiring.webhookSecretArn,
      ApiKeySecretArn: wiring.apiKeySecretArn,
      SigningSecretsName: wiring.further.signingSecrets,
      ApiKeysName: wiring.further.apiKeys,
      AlarmTopicArn: this.alarmTopic.topicArn,
      AlertTopicArn: wiring.alertTopic?.topicArn,
      AlarmEmail: settings.alarmEmail ?? settings.alertEmail,
      AlertEmail: settings.alertEmail,
      AlertMaxRating: String(settings.alertMaxRating),
      WebsiteReadPolicyArn: this.websiteReadPolicy.managedPolicyArn,
      IngestFunction: ingest.functionName,
      ConsumerFunction: consumer.functionName,
      ReconcilerFunction: reconciler.functionName,
      PublisherFunction: publisher.functionName,
      RelayFunction: relay.functionName,
      WebFunction: web?.function.functionName,
      WebConcurrency: web?.cap?.toString(),
      ScheduleRule: schedule.ruleName,
      VendorBaseUrl: settings.vendorBaseUrl,
      BudgetShare: String(settings.budgetShare),
      VendorTimeoutSeconds: String(settings.vendorTimeoutSeconds),
      RateLimit: settings.rateLimit,
      Pace: settings.pace,
      ApiLagSeconds: String(settings.apiLagSeconds),
      Families: settings.families?.join(','),
    });
  }

  private newBus(eventBusName: string): events.EventBus {
    if (eventBusName === 'default') {
      throw new SettingsError('the event bus is named after the stack, and "default" is taken: choose another name');
    }
    return pin(new events.EventBus(this, 'EventBus', { eventBusName }), 'EventBus');
  }

  private newTopic(id: string, emulator: boolean): sns.Topic {
    const topic = new sns.Topic(this, id, { displayName: 'listings-mirror', enforceSSL: !emulator });
    // A topic policy replaces the default one, which is what would have let alarms through.
    topic.addToResourcePolicy(
      new iam.PolicyStatement({
        principals: [new iam.ServicePrincipal('cloudwatch.amazonaws.com')],
        actions: ['sns:Publish'],
        resources: [topic.topicArn],
        conditions: { StringEquals: { 'aws:SourceAccount': Stack.of(this).account } },
      }),
    );
    if (emulator) {
      Validations.of(topic).acknowledge({ id: 'AwsSolutions-SNS3', reason: 'An emulator speaks plain HTTP.' });
    }
    return pin(topic, id);
  }

  /** The vendor issues the signing secret only once the URL exists, and CDK's `Secret` would make one up. */
  private emptySecret(id: string, description: string): string {
    const secret = pin(new CfnSecret(this, id, { description }), id);
    secret.applyRemovalPolicy(RemovalPolicy.DESTROY);
    Validations.of(secret).acknowledge({
      id: 'AwsSolutions-SMG4',
      reason: "Only the vendor's dashboard can issue a new value; `listings-mirror secret set` stores it.",
    });
    return secret.attrId;
  }

  private addOutputs(outputs: Record<string, string | undefined>): void {
    const scope = new Construct(this, 'Outputs');
    for (const [key, value] of Object.entries(outputs)) {
      if (value !== undefined) new CfnOutput(scope, key, { key, value });
    }
  }
}
