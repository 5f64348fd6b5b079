import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Match } from 'aws-cdk-lib/assertions';
import { allowedToRole, environment, furtherSecret, resource, resources, synthesize } from './support';

const plain = synthesize();
const alerting = synthesize({ alertEmail: 'reviews@example.com' });

const ROLES = ['IngestRole', 'ConsumerRole', 'ReconcilerRole', 'PublisherRole', 'RelayRole'];

/** What each role may do to a resource, leaving out those that may do nothing. */
function access(template: typeof plain, target: string): Record<string, string> {
  const allowed = ROLES.map((role) => [role, allowedToRole(template, role)[target]]);
  return Object.fromEntries(allowed.filter(([, actions]) => actions)) as Record<string, string>;
}

test('the relay reads what it sends, and writes only to the control table', () => {
  const permissions = Object.entries(allowedToRole(plain, 'RelayRole'));
  assert.deepEqual(Object.fromEntries(permissions.filter(([arn]) => !arn.startsWith('RecordsTable/index/'))), {
    RelayLogs: 'logs:CreateLogStream logs:PutLogEvents',
    WebhookSecret: 'secretsmanager:GetSecretValue',
    [furtherSecret('signing-secrets')]: 'secretsmanager:GetSecretValue',
    RecordsTable: 'dynamodb:BatchGetItem dynamodb:GetItem dynamodb:Query',
    LogTable: 'dynamodb:BatchGetItem dynamodb:GetItem dynamodb:Query',
    ConfigTable: 'dynamodb:GetItem dynamodb:Query',
    ControlTable: 'dynamodb:BatchGetItem dynamodb:DeleteItem dynamodb:GetItem dynamodb:PutItem dynamodb:Query',
    Queue: 'sqs:GetQueueAttributes',
    DeadLetterQueue: 'sqs:GetQueueAttributes',
    PublisherFailureQueue: 'sqs:GetQueueAttributes sqs:GetQueueUrl sqs:SendMessage',
  });
});

test('no function can change a destination, and without web only two can read them', () => {
  assert.deepEqual(access(alerting, 'ConfigTable'), {
    ConsumerRole: 'dynamodb:Query',
    ReconcilerRole: 'dynamodb:Query',
    PublisherRole: 'dynamodb:Query',
    RelayRole: 'dynamodb:GetItem dynamodb:Query',
  });
  // The other two may read only the list of accounts.
  const onlyTheRegistry = Match.objectLike({
    Resource: { 'Fn::GetAtt': ['ConfigTable', 'Arn'] },
    Condition: { 'ForAllValues:StringEquals': { 'dynamodb:LeadingKeys': ['#document'] } },
  });
  for (const role of ['ConsumerRole', 'ReconcilerRole']) {
    alerting.hasResourceProperties('AWS::IAM::Policy', { Roles: [{ Ref: role }], PolicyDocument: { Statement: Match.arrayWith([onlyTheRegistry]) } });
  }
});

test('the relay is told the time zone and the dead-letter queue', () => {
  assert.equal(environment(plain, 'Relay').MIRROR_TIME_ZONE, 'UTC');
  assert.equal(environment(synthesize({ timeZone: ' Asia/Kolkata ' }), 'Relay').MIRROR_TIME_ZONE, 'Asia/Kolkata');
  assert.deepEqual(environment(plain, 'Relay').MIRROR_DEAD_LETTER_QUEUE_URL, { Ref: 'DeadLetterQueue' });
});

test('the publisher and the schedule start the relay', () => {
  assert.deepEqual(environment(plain, 'Publisher').MIRROR_RELAY_FUNCTION, { Ref: 'Relay' });
  assert.deepEqual(access(plain, 'Relay'), { PublisherRole: 'lambda:InvokeFunction' });
  const targets = resource(plain, 'Schedule').Properties.Targets as { Arn: unknown }[];
  assert.deepEqual(
    targets.map(({ Arn }) => Arn),
    ['Reconciler', 'Relay'].map((id) => ({ 'Fn::GetAtt': [id, 'Arn'] })),
  );
  plain.hasOutput('*', { Value: { Ref: 'Relay' } });
});

test('a run that fails is not retried, and lands in a queue that has an alarm', () => {
  const queue = (attribute: string): unknown => ({ 'Fn::GetAtt': ['PublisherFailureQueue', attribute] });
  plain.hasResourceProperties('AWS::Lambda::EventInvokeConfig', {
    FunctionName: { Ref: 'Relay' },
    MaximumRetryAttempts: 0,
    DestinationConfig: { OnFailure: { Destination: queue('Arn') } },
  });
  plain.hasResourceProperties('AWS::CloudWatch::Alarm', {
    Dimensions: [{ Name: 'QueueName', Value: queue('QueueName') }],
    AlarmDescription: Match.stringLikeRegexp('prod-relay'),
  });
});

test('a failing destination raises an alarm, and silence does not', () => {
  plain.hasResourceProperties('AWS::CloudWatch::Alarm', {
    AlarmName: 'prod-DestinationFailing',
    MetricName: 'DestinationsFailing',
    Threshold: 1,
    TreatMissingData: 'notBreaching',
  });
});

test('only the relay, which paces them, can publish alerts', () => {
  assert.deepEqual(access(alerting, 'Topic'), { RelayRole: 'sns:Publish' });
  assert.deepEqual(access(plain, 'Topic'), {});
});

test('with alarmEmail the alarms have a topic of their own, which no function can reach', () => {
  const apart = synthesize({ alertEmail: 'reviews@example.com', alarmEmail: 'on-call@example.com' });
  apart.allResourcesProperties('AWS::CloudWatch::Alarm', { AlarmActions: [{ Ref: 'AlarmTopic' }] });
  apart.hasResourceProperties('AWS::SNS::Subscription', { TopicArn: { Ref: 'AlarmTopic' }, Endpoint: 'on-call@example.com' });
  assert.deepEqual(access(apart, 'AlarmTopic'), {});
  assert.deepEqual(environment(apart, 'Relay').MIRROR_ALERT_TOPIC_ARN, { Ref: 'Topic' });
  // The subscription that was confirmed before is still the same resource.
  for (const [id, subscription] of Object.entries(resources(alerting, 'AWS::SNS::Subscription'))) {
    assert.deepEqual(resource(apart, id), subscription);
  }
});

test('a restored table of destinations is used in place of a new one', () => {
  const template = synthesize({ configTableName: 'restored' });
  assert.equal(resources(template).ConfigTable, undefined);
  for (const id of ['Publisher', 'Relay']) assert.equal(environment(template, id).MIRROR_CONFIG_TABLE, 'restored');
});
