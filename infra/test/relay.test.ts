import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Match } from 'aws-cdk-lib/assertions';
import type { StackSettings } from '../lib';
import { ALARMS, allowedToRole, environment, furtherSecret, READ, READ_AND_PUT, READ_AND_WRITE, resource, resources, synthesize } from './support';

const plain = synthesize();
const alerting = synthesize({ alertEmail: 'reviews@example.com' });

const ROLES = ['IngestRole', 'ConsumerRole', 'ReconcilerRole', 'PublisherRole', 'RelayRole'];

/** What each role may do to a resource, leaving out those that may do nothing. */
function access(template: typeof plain, target: string): Record<string, string> {
  const allowed = ROLES.map((role) => [role, allowedToRole(template, role)[target]]);
  return Object.fromEntries(allowed.filter(([, actions]) => actions)) as Record<string, string>;
}

test('the relay reads what it sends, and writes to neither the records nor the log', () => {
  const permissions = Object.entries(allowedToRole(plain, 'RelayRole'));
  assert.deepEqual(Object.fromEntries(permissions.filter(([arn]) => !arn.startsWith('RecordsTable/index/'))), {
    RelayLogs: 'logs:CreateLogStream logs:PutLogEvents',
    WebhookSecret: 'secretsmanager:GetSecretValue',
    [furtherSecret('signing-secrets')]: 'secretsmanager:GetSecretValue',
    RecordsTable: READ,
    LogTable: READ,
    ConfigTable: READ_AND_WRITE,
    ControlTable: READ_AND_WRITE,
    [ALARMS]: 'cloudwatch:DescribeAlarms',
    Topic: 'sns:ListSubscriptionsByTopic',
    Queue: 'sqs:GetQueueAttributes',
    DeadLetterQueue: 'sqs:GetQueueAttributes',
    PublisherFailureQueue: 'sqs:GetQueueAttributes sqs:GetQueueUrl sqs:SendMessage',
  });
});

test('every function but ingest reads the control and config tables', () => {
  const writers = { ReconcilerRole: READ_AND_WRITE, RelayRole: READ_AND_WRITE };
  assert.deepEqual(access(alerting, 'ConfigTable'), { ...writers, ConsumerRole: READ, PublisherRole: READ });
  assert.deepEqual(access(alerting, 'ControlTable'), { ...writers, ConsumerRole: READ_AND_PUT, PublisherRole: READ_AND_PUT });
});

test('the relay and web are told where the alarms are, and whom they go to', () => {
  const topicArn = 'arn:aws:sns:eu-west-1:111122223333:on-call';
  const stacks: [StackSettings, unknown, string][] = [
    [{}, { Ref: 'Topic' }, 'Topic'],
    [{ alarmEmail: 'on-call@example.com' }, { Ref: 'AlarmTopic' }, 'AlarmTopic'],
    [{ topicArn }, topicArn, topicArn],
  ];
  for (const [settings, variable, topic] of stacks) {
    const template = synthesize({ ...settings, web: true, webConcurrency: 5 });
    for (const id of ['Relay', 'Web']) {
      const { MIRROR_ALARM_PREFIX, MIRROR_ALARM_TOPIC_ARN } = environment(template, id);
      assert.deepEqual([MIRROR_ALARM_PREFIX, MIRROR_ALARM_TOPIC_ARN], ['prod-', variable]);
      assert.match(allowedToRole(template, `${id}Role`)[topic] ?? '', /sns:ListSubscriptionsByTopic/);
    }
    template.allResourcesProperties('AWS::CloudWatch::Alarm', { AlarmName: Match.stringLikeRegexp('^prod-[A-Z]') });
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
  assert.deepEqual(access(alerting, 'Topic'), { RelayRole: 'sns:ListSubscriptionsByTopic sns:Publish' });
  assert.deepEqual(access(plain, 'Topic'), { RelayRole: 'sns:ListSubscriptionsByTopic' });
});

test('with alarmEmail the alarms have a topic of their own, to which no function can publish', () => {
  const apart = synthesize({ alertEmail: 'reviews@example.com', alarmEmail: 'on-call@example.com' });
  apart.allResourcesProperties('AWS::CloudWatch::Alarm', { AlarmActions: [{ Ref: 'AlarmTopic' }] });
  apart.hasResourceProperties('AWS::SNS::Subscription', { TopicArn: { Ref: 'AlarmTopic' }, Endpoint: 'on-call@example.com' });
  assert.deepEqual(access(apart, 'AlarmTopic'), { RelayRole: 'sns:ListSubscriptionsByTopic' });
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
