import assert from 'node:assert/strict';
import { test } from 'node:test';
import { App } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { PortableStack } from '../lib/portable-stack';
import { allowedToRole, resource, resources, synthesize } from './support';

const portable = Template.fromStack(
  new PortableStack(new App(), 'synthesized-name', { architecture: 'x86_64', bundles: { ingest: 'ingest-1a.zip' } }),
);

test('the portable template has the resources of a stack from the CDK, under the same ids', () => {
  const ids = (template: Template): string[] =>
    Object.entries(resources(template))
      // The id of a subscription, and of a trigger, is made from the address or the stack's name.
      .map(([id, { Type }]) => (/Subscription|EventSourceMapping|Lambda::Permission/.test(Type) ? Type : id))
      .sort();
  const fromCdk = synthesize({ web: true, alertEmail: 'owner@example.com' });
  assert.deepEqual(ids(portable), ids(fromCdk));
  const asProd = JSON.stringify(allowedToRole(portable, 'IngestRole')).replace('AWS::StackName', 'prod');
  assert.deepEqual(JSON.parse(asProd), allowedToRole(fromCdk, 'IngestRole'));
  assert.equal(resource(portable, 'RecordsTable').DeletionPolicy, 'RetainExceptOnCreate');
});

test('it needs only a bucket, and takes its names from the stack that it is deployed as', () => {
  const parameters = portable.toJSON().Parameters as Record<string, object>;
  assert.deepEqual(Object.keys(parameters).filter((name) => !('Default' in (parameters[name] ?? {}))), ['CodeBucket']);
  const { Code, FunctionName } = resource(portable, 'Ingest').Properties;
  assert.deepEqual(Code, { S3Bucket: { Ref: 'CodeBucket' }, S3Key: 'ingest-1a.zip' });
  assert.deepEqual(FunctionName, { 'Fn::Join': ['', [{ Ref: 'AWS::StackName' }, '-ingest']] });
  assert.doesNotMatch(JSON.stringify(portable.toJSON()), /synthesized-name|e\+289|Token\[/);
});

test('without an address it sends no alerts', () => {
  for (const id of ['Publisher', 'Relay']) {
    const { Variables } = resource(portable, id).Properties.Environment as { Variables: Record<string, unknown> };
    assert.deepEqual(Variables.MIRROR_ALERT_TOPIC_ARN, { 'Fn::If': ['HasAlertEmail', { Ref: 'Topic' }, { Ref: 'AWS::NoValue' }] });
  }
  portable.hasOutput('*', { Condition: 'HasAlertEmail', Value: { Ref: 'Topic' } });
});
