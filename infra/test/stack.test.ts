import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { isDeepStrictEqual } from 'node:util';
import { App, Stack } from 'aws-cdk-lib';
import { Match, Template } from 'aws-cdk-lib/assertions';
import { Construct } from 'constructs';
import definitions from '../../shared/store/tables.json';
import { ListingsMirror } from '../lib';
import { readSettings } from '../lib/settings';
import { allowed, allowedToRole, described, environment, furtherSecret, READ_AND_WRITE, resource, resources, synthesize } from './support';

const plain = synthesize();
const full = synthesize(readSettings(`${__dirname}/full-settings.json`));

/** Deployed stacks know their resources by these ids. Changing one deletes that resource at the next upgrade. */
const PINNED = {
  Ingest: 'AWS::Lambda::Function',
  IngestUrl: 'AWS::Lambda::Url',
  RecordsTable: 'AWS::DynamoDB::Table',
  LogTable: 'AWS::DynamoDB::Table',
  ControlTable: 'AWS::DynamoDB::Table',
  ConfigTable: 'AWS::DynamoDB::Table',
  Queue: 'AWS::SQS::Queue',
  DeadLetterQueue: 'AWS::SQS::Queue',
  WebhookSecret: 'AWS::SecretsManager::Secret',
  ApiKeySecret: 'AWS::SecretsManager::Secret',
  EventBus: 'AWS::Events::EventBus',
  Topic: 'AWS::SNS::Topic',
  WebsiteReadPolicy: 'AWS::IAM::ManagedPolicy',
};

test('the URL and all that holds data keep their ids, whatever the settings or the place in the tree', () => {
  const own = new Stack(new App(), 'prod');
  new ListingsMirror(new Construct(own, 'Elsewhere'), 'Renamed');
  for (const template of [plain, full, Template.fromStack(own)]) {
    for (const [id, type] of Object.entries(PINNED)) assert.equal(resource(template, id).Type, type);
    // A change to any of these replaces the URL.
    assert.equal(resource(template, 'Ingest').Properties.FunctionName, 'prod-ingest');
    assert.deepEqual(resource(template, 'IngestUrl').Properties, {
      AuthType: 'NONE',
      TargetFunctionArn: { 'Fn::GetAtt': ['Ingest', 'Arn'] },
    });
  }
});

test('no setting changes a table, a queue or a secret', () => {
  for (const type of ['AWS::DynamoDB::Table', 'AWS::SQS::Queue', 'AWS::SecretsManager::Secret']) {
    assert.deepEqual(resources(full, type), resources(plain, type));
  }
});

test('the records and the destinations outlive the stack and can be restored to a point in time', () => {
  for (const id of ['RecordsTable', 'ConfigTable']) {
    const { DeletionPolicy, UpdateReplacePolicy, Properties } = resource(plain, id);
    assert.deepEqual([DeletionPolicy, UpdateReplacePolicy], ['RetainExceptOnCreate', 'Retain']);
    assert.deepEqual(Properties.PointInTimeRecoverySpecification, { PointInTimeRecoveryEnabled: true });
  }
});

test('the tables are those that the embedded store makes', () => {
  const schema = (keys: { partitionKey: string; sortKey: string }): unknown => [
    { AttributeName: keys.partitionKey, KeyType: 'HASH' },
    { AttributeName: keys.sortKey, KeyType: 'RANGE' },
  ];
  const { records, log, control, config } = definitions;
  assert.deepEqual(Object.keys(definitions), ['records', 'log', 'control', 'config']);
  assert.deepEqual(resource(plain, 'ConfigTable').Properties.KeySchema, schema(config));
  plain.hasResourceProperties('AWS::DynamoDB::Table', {
    KeySchema: schema(records),
    GlobalSecondaryIndexes: records.indexes.map((index) => ({
      IndexName: index.name,
      KeySchema: schema(index),
      Projection: index.include.length ? { NonKeyAttributes: index.include } : { ProjectionType: 'KEYS_ONLY' },
    })),
  });
  assert.deepEqual(resource(plain, 'LogTable').Properties.StreamSpecification, { StreamViewType: log.stream });
  for (const [id, table] of Object.entries({ LogTable: log, ControlTable: control })) {
    const { KeySchema, TimeToLiveSpecification } = resource(plain, id).Properties;
    assert.deepEqual(KeySchema, schema(table));
    assert.deepEqual(TimeToLiveSpecification, { AttributeName: table.timeToLive, Enabled: true });
  }
});

test('ingest is told its certificates as it is in the benchmark', () => {
  const benchmark = readFileSync(`${__dirname}/../../bench/ingest/harness/src/contender.rs`, 'utf8');
  const variable = /Mirror \| .*command\.env\("(\w+)"/.exec(benchmark)?.[1] ?? '';
  assert.equal(environment(plain, 'Ingest')[variable], '/etc/pki/tls/certs/ca-bundle.crt');
});

test('both secrets are created without a value', () => {
  for (const id of ['WebhookSecret', 'ApiKeySecret']) {
    assert.deepEqual(Object.keys(resource(plain, id).Properties), ['Description']);
  }
});

test('ingest can read the signing secrets, send to one queue and write its own log', () => {
  assert.deepEqual(allowedToRole(full, 'IngestRole'), {
    IngestLogs: 'logs:CreateLogStream logs:PutLogEvents',
    WebhookSecret: 'secretsmanager:GetSecretValue',
    [furtherSecret('signing-secrets')]: 'secretsmanager:GetSecretValue',
    Queue: 'sqs:GetQueueAttributes sqs:SendMessage',
  });
});

test('each of the other functions reaches only what its job needs', () => {
  const reach = (role: string): string[] => Object.keys(allowedToRole(full, role)).sort();
  assert.deepEqual(reach('ConsumerRole'), ['ConfigTable', 'ConsumerLogs', 'ControlTable', 'DeadLetterQueue', 'LogTable', 'Queue', 'Reconciler', 'RecordsTable']);
  assert.deepEqual(
    reach('ReconcilerRole').filter((arn) => !arn.startsWith('RecordsTable/index/')),
    ['ApiKeySecret', 'ConfigTable', 'ControlTable', 'LogTable', 'ReconcilerLogs', 'RecordsTable', furtherSecret('api-keys')],
  );
  assert.deepEqual(reach('PublisherRole'), [
    '*',
    'ConfigTable',
    'ControlTable',
    'EventBus',
    'LogTable',
    'PublisherLogs',
    'Relay',
  ]);
  assert.equal(allowedToRole(full, 'PublisherRole')['*'], 'dynamodb:ListStreams');
  full.allResourcesProperties('AWS::IAM::Role', { ManagedPolicyArns: Match.absent() });
});

test('the consumer cannot scan, delete an item, or change the log but by putting an entry', () => {
  const permissions = allowedToRole(full, 'ConsumerRole');
  assert.doesNotMatch(Object.values(permissions).join(' '), /Scan|Delete(Item|Table)|BatchWrite|\*/);
  assert.equal(permissions.LogTable, 'dynamodb:PutItem dynamodb:Query');
});

test('the reconciler can finish an erasure in each of the four tables', () => {
  const permissions = allowedToRole(full, 'ReconcilerRole');
  for (const table of ['LogTable', 'ControlTable']) assert.equal(permissions[table], READ_AND_WRITE);
  for (const table of ['RecordsTable', 'ConfigTable']) assert.equal(permissions[table], described(READ_AND_WRITE));
});

test("the website's policy allows one query, of its own account, and nothing else", () => {
  assert.deepEqual(allowed(resource(plain, 'WebsiteReadPolicy')), { 'RecordsTable/index/by_location': 'dynamodb:Query' });
  const Condition = { 'ForAllValues:StringLike': { 'dynamodb:LeadingKeys': ['bakery#*'] } };
  synthesize({ account: 'bakery' }).hasResourceProperties('AWS::IAM::ManagedPolicy', { PolicyDocument: { Statement: [{ Condition }] } });
});

test('two stacks in one account share no name', () => {
  const names = (stack: string): string[] =>
    Object.values(resources(synthesize({ dashboard: true, web: true }, stack))).flatMap(({ Type, Properties }) =>
      Object.entries(Properties)
        .filter(([key]) => /Name$/.test(key) && !['MetricName', 'DisplayName', 'PolicyName'].includes(key))
        .filter(([key, value]) => typeof value === 'string' || key === 'DashboardName')
        .map(([, value]) => `${Type} ${JSON.stringify(value)}`),
    );
  const [prod, staging] = [names('prod'), names('staging')];
  assert.ok(prod.includes('AWS::Lambda::Function "prod-ingest"'));
  assert.deepEqual(prod.filter((name) => staging.includes(name)), []);
  assert.deepEqual(plain.findOutputs('*', { Export: Match.anyValue() }), {});
});

test('it deploys to a new account, which can reserve no concurrency', () => {
  plain.allResourcesProperties('AWS::Lambda::Function', { ReservedConcurrentExecutions: Match.absent() });
});

test('a failed message is retried alone, and at last kept for 14 days', () => {
  plain.hasResourceProperties('AWS::Lambda::EventSourceMapping', {
    FunctionName: { Ref: 'Consumer' },
    FunctionResponseTypes: ['ReportBatchItemFailures'],
    ScalingConfig: { MaximumConcurrency: 2 },
  });
  const queue = resource(plain, 'Queue').Properties;
  assert.ok(Number(queue.VisibilityTimeout) >= 6 * Number(resource(plain, 'Consumer').Properties.Timeout));
  assert.deepEqual(queue.RedrivePolicy, {
    deadLetterTargetArn: { 'Fn::GetAtt': ['DeadLetterQueue', 'Arn'] },
    maxReceiveCount: 10,
  });
  plain.allResourcesProperties('AWS::SQS::Queue', { MessageRetentionPeriod: 14 * 24 * 3600 });
});

test('the publisher sees only new entries, and gives up on one that holds up the rest', () => {
  plain.hasResourceProperties('AWS::Lambda::EventSourceMapping', {
    FunctionName: { Ref: 'Publisher' },
    FilterCriteria: { Filters: [{ Pattern: '{"eventName":["INSERT"]}' }] },
    FunctionResponseTypes: ['ReportBatchItemFailures'],
    MaximumRetryAttempts: 20,
  });
});

test('a failure of the publisher or the relay raises an alarm only while it lasts', () => {
  for (const id of ['Publisher', 'Relay']) {
    const { MetricName, Dimensions, EvaluationPeriods } = resource(plain, `${id}FailuresAlarm`).Properties;
    assert.deepEqual([MetricName, Dimensions, EvaluationPeriods], ['Errors', [{ Name: 'FunctionName', Value: { Ref: id } }], 3]);
  }
});

test('schedules have dead letters logged, and what the stream gave up on published', () => {
  const schedules = { DeadLetterSchedule: ['rate(1 hour)', 'Consumer'], BusRepairSchedule: ['rate(5 minutes)', 'Publisher'] };
  for (const [id, [rate, worker]] of Object.entries(schedules)) {
    const { ScheduleExpression, Targets } = resource(plain, id).Properties;
    assert.deepEqual([ScheduleExpression, (Targets as { Arn: unknown }[])[0]?.Arn], [rate, { 'Fn::GetAtt': [worker, 'Arn'] }]);
  }
});

test('the reconciler runs every minute and is never retried', () => {
  assert.equal(resource(plain, 'Schedule').Properties.ScheduleExpression, 'rate(1 minute)');
  assert.equal(resource(plain, 'Reconciler').Properties.Timeout, 180);
  plain.hasResourceProperties('AWS::Lambda::EventInvokeConfig', { MaximumRetryAttempts: 0 });
});

test('settings reach the functions that use them', () => {
  const picked = (id: string, ...names: string[]): unknown[] => names.map((name) => environment(full, id)[name]);
  for (const id of ['Ingest', 'Consumer', 'Reconciler', 'Publisher', 'Relay', 'Web']) {
    assert.deepEqual(picked(id, 'MIRROR_STACK', 'MIRROR_ACCOUNT'), ['prod', 'acme']);
    assert.deepEqual(resource(full, id).Properties.Architectures, ['arm64']);
    assert.equal(resource(full, `${id}Logs`).Properties.RetentionInDays, 7);
  }
  for (const id of ['Consumer', 'Reconciler']) {
    assert.deepEqual(picked(id, 'MIRROR_FAMILIES', 'MIRROR_API_LAG_SECONDS'), ['locations,reviews', '45']);
  }
  assert.deepEqual(picked('Reconciler', 'MIRROR_BUDGET_SHARE', 'LISTINGSAPI_BASE_URL'), ['0.25', 'https://vendor.example.com']);
  assert.deepEqual(picked('Reconciler', 'MIRROR_PACE'), ['thrifty']);
  for (const id of ['Publisher', 'Relay']) {
    assert.deepEqual(picked(id, 'MIRROR_ALERT_MAX_RATING', 'MIRROR_ALERT_TOPIC_ARN'), ['3', { Ref: 'Topic' }]);
  }
  full.hasResourceProperties('AWS::SNS::Subscription', { Protocol: 'email', Endpoint: 'reviews@example.com' });
  full.resourceCountIs('AWS::CloudWatch::Dashboard', 1);
});

test('alerts and the dashboard are off until asked for', () => {
  assert.equal(environment(plain, 'Publisher').MIRROR_ALERT_TOPIC_ARN, undefined);
  assert.deepEqual(plain.findOutputs('AlertTopicArn'), {});
  plain.resourceCountIs('AWS::CloudWatch::Dashboard', 0);
});

test('an existing bus, topic and records table are used in place of new ones', () => {
  const topicArn = 'arn:aws:sns:eu-west-1:111122223333:on-call';
  const template = synthesize({ eventBusName: 'company', topicArn, recordsTableName: 'restored' });
  for (const id of ['EventBus', 'Topic', 'RecordsTable']) assert.equal(resources(template)[id], undefined);
  assert.equal(environment(template, 'Publisher').MIRROR_EVENT_BUS, 'company');
  assert.equal(environment(template, 'Publisher').MIRROR_ALERT_TOPIC_ARN, topicArn);
  assert.equal(environment(template, 'Consumer').MIRROR_RECORDS_TABLE, 'restored');
  template.allResourcesProperties('AWS::CloudWatch::Alarm', { AlarmActions: [topicArn] });
});

test('every alarm can reach the topic and names a command to run', () => {
  plain.allResourcesProperties('AWS::CloudWatch::Alarm', {
    AlarmActions: [{ Ref: 'Topic' }],
    AlarmDescription: Match.stringLikeRegexp('`listings-mirror [^`]+ --stack prod`'),
  });
  plain.hasResourceProperties('AWS::SNS::TopicPolicy', {
    PolicyDocument: {
      Statement: Match.arrayWith([Match.objectLike({ Effect: 'Allow', Principal: { Service: 'cloudwatch.amazonaws.com' } })]),
    },
  });
});

test('a reconciler that stops reporting raises the alarm', () => {
  assert.equal(resource(plain, 'StaleSweepAlarm').Properties.TreatMissingData, 'breaching');
});

test('the stack for an emulator lacks only the TLS policies, the certificate file and the alarm on metric math', () => {
  const emulated = resources(synthesize({ emulator: true }));
  const differing = Object.entries(resources(plain)).filter(([id, real]) => !isDeepStrictEqual(emulated[id], real));
  assert.deepEqual(
    differing.map(([id, { Type }]) => (Type.endsWith('Policy') ? Type : id)),
    [...Array<string>(2).fill('AWS::SQS::QueuePolicy'), 'AWS::SNS::TopicPolicy', 'Ingest', 'WebhooksSilentAlarm'],
  );
});

test('the alarms are billed for 13 metrics, 6 of them custom', () => {
  type Metric = { Namespace: string; MetricName: string };
  const watched = Object.values(resources(plain, 'AWS::CloudWatch::Alarm')).flatMap(({ Properties }) => {
    const queries = Properties.Metrics as { MetricStat?: { Metric: Metric } }[] | undefined;
    return queries?.flatMap(({ MetricStat }) => MetricStat?.Metric ?? []) ?? [Properties as Metric];
  });
  assert.equal(watched.length, 13);
  assert.deepEqual(
    watched.filter(({ Namespace }) => Namespace === 'ListingsMirror').map(({ MetricName }) => MetricName),
    ['BadSignatures', 'DestinationsFailing', 'SweepsBehind', 'KeyRejected', 'MassDisappearance', 'Recovered'],
  );
});
