import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Match } from 'aws-cdk-lib/assertions';
import { ALARMS, allowedToRole, described, environment, furtherSecret, READ, READ_AND_PUT, READ_AND_WRITE, resource, resources, synthesize } from './support';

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
    RecordsTable: described(READ),
    LogTable: READ,
    ConfigTable: described(READ_AND_WRITE),
    ControlTable: READ_AND_WRITE,
    [ALARMS]: 'cloudwatch:DescribeAlarms',
    Queue: 'sqs:GetQueueAttributes',
    DeadLetterQueue: 'sqs:GetQueueAttributes',
  });
});

test('every function but ingest reads the control and config tables', () => {
  const writers = { ReconcilerRole: READ_AND_WRITE, RelayRole: READ_AND_WRITE };
  assert.deepEqual(access(alerting, 'ConfigTable'), { ReconcilerRole: described(READ_AND_WRITE), RelayRole: described(READ_AND_WRITE), ConsumerRole: READ, PublisherRole: READ });
  assert.deepEqual(access(alerting, 'ControlTable'), { ...writers, ConsumerRole: `${READ_AND_PUT} dynamodb:UpdateItem`, PublisherRole: READ_AND_PUT });
});

test('the relay and web are told where the alarms are', () => {
  const template = synthesize({ web: true, webConcurrency: 5 });
  for (const id of ['Relay', 'Web']) {
    assert.equal(environment(template, id).MIRROR_STACK, 'prod');
  }
  template.allResourcesProperties('AWS::CloudWatch::Alarm', { AlarmName: Match.stringLikeRegexp('^prod-[A-Z]') });
});

test('only the relay, which paces them, can publish alerts', () => {
  assert.deepEqual(access(alerting, 'Topic'), { RelayRole: 'sns:Publish' });
  assert.deepEqual(access(plain, 'Topic'), {});
});

test('with alarmEmail the alarms have a topic of their own, to which no function can publish', () => {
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
