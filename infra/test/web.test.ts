import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Match } from 'aws-cdk-lib/assertions';
import { mirrorSettings } from '../lib/settings';
import { fitWebConcurrency, wantsWebCap } from '../lib/web-concurrency';
import { ALARMS, allowedToRole, described, environment, READ_AND_PUT, READ_AND_WRITE, resource, resources, synthesize } from './support';

const off = synthesize({ webConcurrency: 5 });
const uncapped = synthesize({ web: true, webConcurrency: false });
const capped = synthesize({ web: true, webConcurrency: 5, dashboard: true });

test('web is off until asked for, and turning it on changes nothing that was there', () => {
  assert.equal(resources(off).Web, undefined);
  off.resourceCountIs('AWS::Lambda::Url', 1);
  assert.doesNotMatch(Object.keys(off.findOutputs('*')).join(' '), /Web(Url|Function|Concurrency)/);
  const withWeb = resources(uncapped);
  for (const [id, before] of Object.entries(resources(off))) assert.deepEqual(withWeb[id], before, id);
});

test('the API has a public URL of its own, which no setting replaces', () => {
  for (const template of [uncapped, capped]) {
    assert.equal(resource(template, 'Web').Properties.FunctionName, 'prod-web');
    assert.deepEqual(resource(template, 'WebFunctionUrl').Properties, {
      AuthType: 'NONE',
      TargetFunctionArn: { 'Fn::GetAtt': ['Web', 'Arn'] },
    });
    template.hasOutput('WebUrl', { Value: { 'Fn::GetAtt': ['WebFunctionUrl', 'FunctionUrl'] } });
  }
  for (const Action of ['lambda:InvokeFunctionUrl', 'lambda:InvokeFunction']) {
    uncapped.hasResourceProperties('AWS::Lambda::Permission', { Action, FunctionName: { 'Fn::GetAtt': ['Web', 'Arn'] } });
  }
});

test("web reaches the tables, and cannot read the vendor's secrets", () => {
  assert.deepEqual(allowedToRole(capped, 'WebRole'), {
    WebLogs: 'logs:CreateLogStream logs:PutLogEvents',
    RecordsTable: described(READ_AND_PUT),
    'RecordsTable/index/by_location': 'dynamodb:Query',
    'RecordsTable/index/newest': 'dynamodb:Query',
    'RecordsTable/index/work': 'dynamodb:Query',
    LogTable: READ_AND_PUT,
    ControlTable: READ_AND_WRITE,
    ConfigTable: described(READ_AND_WRITE),
    [ALARMS]: 'cloudwatch:DescribeAlarms',
    Queue: 'sqs:GetQueueAttributes',
    DeadLetterQueue: 'sqs:GetQueueAttributes',
  });
});

test('web is told where the mirror is, and nothing else', () => {
  assert.deepEqual(environment(uncapped, 'Web'), {
    MIRROR_STACK: 'prod',
    MIRROR_ACCOUNT: 'default',
    MIRROR_RECORDS_TABLE: { Ref: 'RecordsTable' },
    MIRROR_LOG_TABLE: { Ref: 'LogTable' },
    MIRROR_CONTROL_TABLE: { Ref: 'ControlTable' },
    MIRROR_CONFIG_TABLE: { Ref: 'ConfigTable' },
    MIRROR_QUEUE_URL: { Ref: 'Queue' },
    MIRROR_DEAD_LETTER_QUEUE_URL: { Ref: 'DeadLetterQueue' },
  });
});

test('web is told that it is capped only if its concurrency is reserved', () => {
  assert.equal(resource(capped, 'Web').Properties.ReservedConcurrentExecutions, 5);
  assert.equal(environment(capped, 'Web').MIRROR_WEB_CAPPED, 'true');
  capped.hasOutput('WebConcurrency', { Value: '5' });
  uncapped.allResourcesProperties('AWS::Lambda::Function', { ReservedConcurrentExecutions: Match.absent() });
  assert.equal(environment(uncapped, 'Web').MIRROR_WEB_CAPPED, undefined);
  assert.deepEqual(uncapped.findOutputs('WebConcurrency'), {});
});

test('the construct, which cannot see the quota, caps web by default', () => {
  assert.equal(resource(synthesize({ web: true }), 'Web').Properties.ReservedConcurrentExecutions, 20);
});

test('the default cap shrinks to what the account can reserve, but not to none', () => {
  assert.deepEqual([900, 20, 7].map((reservable) => fitWebConcurrency(undefined, reservable)), [20, 20, 7]);
  for (const asked of [undefined, 5]) assert.throws(() => fitWebConcurrency(asked, 0), /"webConcurrency": false/);
  assert.equal(fitWebConcurrency(false, 0), false);
});

test('a cap that was asked for is kept, or refused with the fix', () => {
  assert.equal(fitWebConcurrency(50, 50), 50);
  assert.equal(fitWebConcurrency(false, 900), false);
  assert.throws(() => fitWebConcurrency(50, 49), /can reserve only 49: leave the setting out, or raise the Lambda quota/);
});

test('the quota is looked up only for a stack that would use it', () => {
  const stacks = [{}, { webConcurrency: 5 }, { web: true, webConcurrency: false }, { web: true }, { web: true, webConcurrency: 5 }];
  assert.deepEqual(stacks.map((settings) => wantsWebCap(mirrorSettings.parse(settings))), [false, false, false, true, true]);
});

test('lasting errors of the API raise an alarm, and the dashboard shows its traffic', () => {
  uncapped.hasResourceProperties('AWS::CloudWatch::Alarm', {
    AlarmName: 'prod-WebErrors',
    MetricName: 'Url5xxCount',
    Dimensions: [{ Name: 'FunctionName', Value: { Ref: 'Web' } }],
    Period: 300,
    EvaluationPeriods: 3,
    AlarmActions: [{ Ref: 'Topic' }],
  });
  assert.match(JSON.stringify(resource(capped, 'Dashboard')), /API requests/);
});
