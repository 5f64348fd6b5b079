import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { App } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { type DeployedStack, deployedSettings, reversions } from '../lib/deployed-settings';
import { PortableStack } from '../lib/portable-stack';
import { type FileSettings, readSettings, stackSettings } from '../lib/settings';
import { synthesize } from './support';

const defaults = readSettings(undefined);
const full: FileSettings = {
  ...readSettings(`${__dirname}/full-settings.json`),
  recordsTableName: 'restored-records',
  configTableName: 'restored-config',
  eventBusName: 'company',
  topicArn: 'arn:aws:sns:eu-west-1:111122223333:on-call',
};

function deployedWith(settings: FileSettings): DeployedStack {
  return { template: synthesize(settings).toJSON(), parameters: {} };
}

function frozen(format: string): DeployedStack {
  const text = readFileSync(`${__dirname}/../../tests/frozen/${format}/template.json`, 'utf8');
  return { template: JSON.parse(text) as DeployedStack['template'], parameters: {} };
}

/** The values that a deploy would drop if its file named only these settings. */
function dropped(stack: DeployedStack, file: object = {}): Record<string, unknown> {
  const found = reversions(deployedSettings('prod', stack), stackSettings.parse(file), Object.keys(file));
  return Object.fromEntries(found.map(({ name, from }) => [name, from]));
}

test('every setting is read back from a stack', () => {
  const settings = { ...full, emulator: true };
  assert.deepEqual(Object.keys(settings).sort(), Object.keys(stackSettings.shape).sort());
  assert.deepEqual(deployedSettings('prod', deployedWith(settings)), settings);
});

test('they are read back from the stacks of earlier releases', () => {
  assert.deepEqual(deployedSettings('prod', frozen('format-2/stack')), { ...full, rateLimit: undefined, vendorTimeoutSeconds: undefined });
  assert.deepEqual(dropped(frozen('format-1/service')), { apiLagSeconds: 0, emulator: true });
});

test('a stack with the defaults needs no file', () => {
  assert.deepEqual(dropped(deployedWith(defaults)), {});
});

test('any one line that is lost is noticed, and one that is changed is taken as meant', () => {
  const stack = deployedWith(full);
  for (const [name, value] of Object.entries(full).filter(([name]) => name !== 'emulator')) {
    const rest = Object.fromEntries(Object.entries(full).filter(([other]) => other !== name));
    assert.deepEqual(dropped(stack, rest), { [name]: value });
  }
  assert.deepEqual(dropped(stack, { ...full, pace: 'fast', recordsTableName: 'restored-again' }), {});
});

test("a release's stack has its settings in its parameters", () => {
  const template = Template.fromStack(new PortableStack(new App(), 'prod', { architecture: 'x86_64', bundles: {} })).toJSON();
  const declared = Object.entries(template.Parameters as Record<string, { Default?: string | number }>);
  const parameters = Object.fromEntries(declared.map(([name, { Default }]) => [name, String(Default ?? 'a-bucket')]));
  assert.deepEqual(dropped({ template, parameters }), {});
  const own = { ...parameters, Account: 'acme', RecordsTableName: 'restored', WebEnabled: 'true', WebConcurrency: '0' };
  assert.deepEqual(dropped({ template, parameters: own }, { web: true }), {
    account: 'acme',
    recordsTableName: 'restored',
    webConcurrency: false,
  });
});

test('a stack that holds something else is refused', () => {
  const template = { Description: 'Our shop', Resources: { Orders: { Type: 'AWS::DynamoDB::Table' } } };
  assert.throws(() => deployedSettings('shop', { template, parameters: {} }), /shop holds something else/);
});
