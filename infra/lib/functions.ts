import { ArnFormat, Duration, Stack, Validations } from 'aws-cdk-lib';
import * as events from 'aws-cdk-lib/aws-events';
import * as targets from 'aws-cdk-lib/aws-events-targets';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import * as sources from 'aws-cdk-lib/aws-lambda-event-sources';
import type * as sns from 'aws-cdk-lib/aws-sns';
import type { Construct } from 'constructs';
import { allowSecret, type FurtherSecrets } from './accounts';
import { type CommonProps, MirrorFunction } from './mirror-function';
import { alarmPrefix } from './monitoring';
import { pin } from './pin';
import { CONSUMER_TIMEOUT, type Queues } from './queues';
import access from './table-access.json';
import type { Tables } from './tables';
import { DEFAULT_WEB_CAP } from './web-concurrency';

/**
 * The root certificates of Lambda's Amazon Linux. Named, they are read from this one file, as in the
 * ingest benchmark. Otherwise a cold start also reads every file of the certificate directories.
 */
export const CERTIFICATES = '/etc/pki/tls/certs/ca-bundle.crt';

/** What the functions are connected to. */
export interface Wiring extends CommonProps {
  readonly tables: Tables;
  readonly queues: Queues;
  readonly bus: events.IEventBus;
  readonly alertTopic: sns.ITopic | undefined;
  readonly webhookSecretArn: string;
  readonly apiKeySecretArn: string;
  readonly further: FurtherSecrets;
}

export function ingest(scope: Construct, wiring: Wiring): lambda.Function {
  const { settings, queues, webhookSecretArn } = wiring;
  const ingest = new MirrorFunction(scope, 'Ingest', wiring, {
    description: 'Verifies Listings API webhooks and queues them',
    // Memory buys processor time, and this is the one function that the vendor waits for.
    memorySize: 256,
    timeout: Duration.seconds(10),
    environment: {
      MIRROR_QUEUE_URL: queues.deliveries.queueUrl,
      LISTINGSAPI_WEBHOOK_SECRET_ARN: webhookSecretArn,
      MIRROR_SIGNING_SECRETS: wiring.further.signingSecrets,
      // An emulator runs the function on its own host.
      ...(!settings.emulator && { SSL_CERT_FILE: CERTIFICATES }),
    },
  });
  ingest.allow(['secretsmanager:GetSecretValue'], webhookSecretArn);
  allowSecret(ingest, wiring.further.signingSecrets);
  // GetQueueAttributes is the call with which it opens its connection during init.
  ingest.allow(['sqs:SendMessage', 'sqs:GetQueueAttributes'], queues.deliveries.queueArn);
  return ingest.function;
}

export function consumer(scope: Construct, wiring: Wiring, reconciler: lambda.IFunction): lambda.Function {
  const { queues } = wiring;
  const consumer = new MirrorFunction(scope, 'Consumer', wiring, {
    description: 'Applies queued webhooks to the records',
    memorySize: 128,
    timeout: CONSUMER_TIMEOUT,
    environment: {
      ...storeEnvironment(wiring),
      MIRROR_DEAD_LETTER_QUEUE_URL: queues.deadLetters.queueUrl,
      // It starts the reconciler for an early read, which a poor review gets at either pace.
      MIRROR_RECONCILER_FUNCTION: reconciler.functionName,
      MIRROR_ALERT_MAX_RATING: String(wiring.settings.alertMaxRating),
    },
  });
  consumer.allow(['lambda:InvokeFunction'], reconciler.functionArn);
  allowTables(consumer, wiring, access.consumer);
  consumer.function.addEventSource(
    new sources.SqsEventSource(queues.deliveries, {
      batchSize: 10,
      reportBatchItemFailures: true,
      // A new AWS account may run only 10 functions at once and can reserve none, so a backlog
      // must not take the ones that ingest needs.
      maxConcurrency: 2,
    }),
  );
  consumer.allow(['sqs:ReceiveMessage', 'sqs:DeleteMessage', 'sqs:ChangeMessageVisibility'], queues.deadLetters.queueArn);
  runEvery(Duration.hours(1), consumer, 'DeadLetterSchedule', 'Logs the dead letters that would soon expire');
  return consumer.function;
}

export function reconciler(scope: Construct, wiring: Wiring): { function: lambda.Function; schedule: events.Rule } {
  const { settings, apiKeySecretArn } = wiring;
  const reconciler = new MirrorFunction(scope, 'Reconciler', wiring, {
    description: 'Reads Listings API, within budget, to confirm and complete the records',
    memorySize: 128,
    timeout: Duration.seconds(180),
    environment: {
      ...storeEnvironment(wiring),
      LISTINGSAPI_KEY_ARN: apiKeySecretArn,
      MIRROR_API_KEYS: wiring.further.apiKeys,
      LISTINGSAPI_BASE_URL: settings.vendorBaseUrl,
      MIRROR_BUDGET_SHARE: String(settings.budgetShare),
      MIRROR_VENDOR_TIMEOUT_SECONDS: String(settings.vendorTimeoutSeconds),
      ...(settings.rateLimit && { MIRROR_RATE_LIMIT: settings.rateLimit }),
      MIRROR_PACE: settings.pace,
      MIRROR_ALERT_MAX_RATING: String(settings.alertMaxRating),
    },
  });
  reconciler.allow(['secretsmanager:GetSecretValue'], apiKeySecretArn);
  allowSecret(reconciler, wiring.further.apiKeys);
  allowTables(reconciler, wiring, access.reconciler);

  // The next run is a minute away and resumes the same work, so retries would only pile up.
  const once = { retryAttempts: 0, maxEventAge: Duration.minutes(1) };
  reconciler.function.configureAsyncInvoke(once);
  const schedule = new events.Rule(reconciler, 'Schedule', {
    description: 'Runs the listings-mirror reconciler and relay',
    schedule: events.Schedule.rate(Duration.minutes(1)),
    targets: [new targets.LambdaFunction(reconciler.function, once)],
  });
  return { function: reconciler.function, schedule: pin(schedule, 'Schedule') };
}

export function relay(scope: Construct, wiring: Wiring, schedule: events.Rule): lambda.Function {
  const { settings, alertTopic, webhookSecretArn } = wiring;
  const relay = new MirrorFunction(scope, 'Relay', wiring, {
    description: 'Sends changes, vendor events and alerts to their destinations',
    memorySize: 128,
    // A run starts nothing new in its last minute.
    timeout: Duration.minutes(5),
    environment: {
      ...storeEnvironment(wiring),
      ...alertEnvironment(wiring),
      ...healthEnvironment(wiring),
      MIRROR_TIME_ZONE: settings.timeZone,
      LISTINGSAPI_WEBHOOK_SECRET_ARN: webhookSecretArn,
      MIRROR_SIGNING_SECRETS: wiring.further.signingSecrets,
    },
  });
  // A `vendor` destination's requests are signed as the vendor signs them.
  relay.allow(['secretsmanager:GetSecretValue'], webhookSecretArn);
  allowSecret(relay, wiring.further.signingSecrets);
  allowTables(relay, wiring, access.relay);
  allowHealth(relay, wiring);
  if (alertTopic) relay.allow(['sns:Publish'], alertTopic.topicArn);

  // The next run is a minute away at most, and resumes the same work.
  const once = { retryAttempts: 0, maxEventAge: Duration.minutes(1) };
  relay.function.configureAsyncInvoke(once);
  schedule.addTarget(new targets.LambdaFunction(relay.function, once));
  return relay.function;
}

export function publisher(scope: Construct, wiring: Wiring, relay: lambda.IFunction): lambda.Function {
  const { tables, bus } = wiring;
  const publisher = new MirrorFunction(scope, 'Publisher', wiring, {
    description: 'Numbers new log entries, copies them to the event bus, and wakes the relay',
    memorySize: 128,
    timeout: Duration.seconds(60),
    environment: {
      ...tableEnvironment(wiring),
      MIRROR_EVENT_BUS: bus.eventBusName,
      // It wakes the relay only if there is a destination, or an alert to send.
      MIRROR_RELAY_FUNCTION: relay.functionName,
      ...alertEnvironment(wiring),
    },
  });
  publisher.allow(['events:PutEvents'], bus.eventBusArn);
  allowTables(publisher, wiring, access.publisher);
  publisher.allow(['lambda:InvokeFunction'], relay.functionArn);
  publisher.function.addEventSource(
    new sources.DynamoEventSource(tables.log, {
      startingPosition: lambda.StartingPosition.TRIM_HORIZON,
      // Expiry and erasure also appear in the stream, and are not news.
      filters: [lambda.FilterCriteria.filter({ eventName: ['INSERT'] })],
      batchSize: 25,
      reportBatchItemFailures: true,
      bisectBatchOnError: true,
      // Unlimited retries would let one entry hold up its shard for a day. The schedule sends what is given up.
      retryAttempts: 20,
    }),
  );
  runEvery(Duration.minutes(5), publisher, 'BusRepairSchedule', 'Publishes the log entries that the stream gave up on');
  Validations.of(publisher).acknowledge({
    id: 'AwsSolutions-IAM5[Resource::*]',
    reason: 'dynamodb:ListStreams, which a stream trigger needs, cannot be limited to a resource.',
  });
  return publisher.function;
}

export function web(scope: Construct, wiring: Wiring): { function: lambda.Function; url: string; cap: number | undefined } {
  const { settings } = wiring;
  const cap = settings.webConcurrency === false ? undefined : (settings.webConcurrency ?? DEFAULT_WEB_CAP);
  const web = new MirrorFunction(scope, 'Web', wiring, {
    description: 'Serves the HTTP API and the console',
    memorySize: 256,
    timeout: Duration.seconds(30),
    reservedConcurrentExecutions: cap,
    environment: {
      ...tableEnvironment(wiring),
      ...healthEnvironment(wiring),
      // A request that waits for changes holds a copy of the function. Without a cap, such requests
      // could take the concurrency that ingest needs, so the function then answers at once.
      ...(cap !== undefined && { MIRROR_WEB_CAPPED: 'true' }),
    },
  });
  allowTables(web, wiring, access.web);
  allowHealth(web, wiring);
  // Callers have no AWS credentials; the function checks their keys.
  const { url } = pin(web.function.addFunctionUrl({ authType: lambda.FunctionUrlAuthType.NONE }), 'WebFunctionUrl');
  return { function: web.function, url, cap };
}

type TableAccess = Partial<Record<'records' | 'indexes' | 'log' | 'control' | 'config', string>>;

/** The simulation holds each function's store calls to the same file. */
function allowTables(worker: MirrorFunction, { tables }: Wiring, access: TableAccess): void {
  for (const [name, actions] of Object.entries(access) as [keyof TableAccess, string][]) {
    const arns = name === 'indexes' ? tables.recordIndexArns() : [tables[name].tableArn];
    worker.allow(actions.split(' ').map((action) => `dynamodb:${action}`), ...arns);
  }
}

/** The next run resumes the same work, so none is retried. */
function runEvery(interval: Duration, worker: MirrorFunction, id: string, description: string): void {
  worker.function.configureAsyncInvoke({ retryAttempts: 0, maxEventAge: interval });
  const target = new targets.LambdaFunction(worker.function, { retryAttempts: 0, maxEventAge: interval });
  pin(new events.Rule(worker, id, { description, schedule: events.Schedule.rate(interval), targets: [target] }), id);
}

function alertEnvironment({ settings, alertTopic }: Wiring): Record<string, string> {
  return {
    MIRROR_ALERT_MAX_RATING: String(settings.alertMaxRating),
    ...(alertTopic && { MIRROR_ALERT_TOPIC_ARN: alertTopic.topicArn }),
  };
}

/** Where to find the signs of trouble that the tables do not show. */
function healthEnvironment({ queues }: Wiring): Record<string, string> {
  return {
    MIRROR_QUEUE_URL: queues.deliveries.queueUrl,
    MIRROR_DEAD_LETTER_QUEUE_URL: queues.deadLetters.queueUrl,
  };
}

function allowHealth(reader: MirrorFunction, { queues, stackName }: Wiring): void {
  const resourceName = `${alarmPrefix(stackName)}*`;
  const alarms = Stack.of(reader).formatArn({ service: 'cloudwatch', resource: 'alarm', resourceName, arnFormat: ArnFormat.COLON_RESOURCE_NAME });
  reader.allow(['sqs:GetQueueAttributes'], queues.deliveries.queueArn, queues.deadLetters.queueArn);
  reader.allow(['cloudwatch:DescribeAlarms'], alarms);
  Validations.of(reader).acknowledge({
    id: 'AwsSolutions-IAM5',
    reason: 'The alarms refer to the functions, so a function can name them only by their prefix.',
  });
}

function tableEnvironment({ tables }: Wiring): Record<string, string> {
  return {
    MIRROR_RECORDS_TABLE: tables.records.tableName,
    MIRROR_LOG_TABLE: tables.log.tableName,
    MIRROR_CONTROL_TABLE: tables.control.tableName,
    MIRROR_CONFIG_TABLE: tables.config.tableName,
  };
}

function storeEnvironment(wiring: Wiring): Record<string, string> {
  const { settings } = wiring;
  return {
    ...tableEnvironment(wiring),
    MIRROR_API_LAG_SECONDS: String(settings.apiLagSeconds),
    ...(settings.families && { MIRROR_FAMILIES: settings.families.join(',') }),
  };
}
