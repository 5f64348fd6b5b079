import { App } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { ListingsMirrorStack, type StackSettings } from '../lib';

export interface Resource {
  Type: string;
  Properties: Record<string, unknown>;
  DeletionPolicy?: string;
  UpdateReplacePolicy?: string;
}

export function synthesize(settings: StackSettings = {}, name = 'prod'): Template {
  return Template.fromStack(new ListingsMirrorStack(new App(), name, { settings }));
}

export function resources(template: Template, type?: string): Record<string, Resource> {
  const all = template.toJSON().Resources as Record<string, Resource>;
  return Object.fromEntries(Object.entries(all).filter(([, { Type }]) => type === undefined || Type === type));
}

export function resource(template: Template, logicalId: string): Resource {
  const found = resources(template)[logicalId];
  if (!found) throw new Error(`the template has no ${logicalId}`);
  return found;
}

export function environment(template: Template, logicalId: string): Record<string, unknown> {
  return (resource(template, logicalId).Properties.Environment as { Variables: Record<string, unknown> }).Variables;
}

/** A reference as readable text: the logical id, and whatever is joined to it. */
function target(value: unknown): string {
  if (typeof value === 'string') return value;
  const reference = value as { Ref?: string; 'Fn::GetAtt'?: string[]; 'Fn::Join'?: [string, unknown[]] };
  return reference.Ref ?? reference['Fn::GetAtt']?.[0] ?? reference['Fn::Join']?.[1].map(target).join('') ?? '?';
}

/** Everything that a policy allows, as resource → sorted actions. */
export function allowed(policy: Resource): Record<string, string> {
  const { Statement } = policy.Properties.PolicyDocument as { Statement: { Action: string[]; Resource: unknown }[] };
  const actions: Record<string, string[]> = {};
  for (const { Action, Resource } of Statement) {
    for (const arn of [Resource].flat()) (actions[target(arn)] ??= []).push(...[Action].flat());
  }
  return Object.fromEntries(Object.entries(actions).map(([arn, list]) => [arn, list.sort().join(' ')]));
}

/** The further accounts' secrets of the stack `prod`, as `allowed` names them. */
export function furtherSecret(name: string): string {
  return `arn:AWS::Partition:secretsmanager:AWS::Region:AWS::AccountId:secret:listings-mirror/prod/${name}*`;
}

/** The alarms of the stack `prod`, likewise. */
export const ALARMS = 'arn:AWS::Partition:cloudwatch:AWS::Region:AWS::AccountId:alarm:prod-*';

/** For the tables that can be restored, a function also asks how old they are. */
export const described = (actions: string): string => [...actions.split(' '), 'dynamodb:DescribeTable'].sort().join(' ');

export const READ = 'dynamodb:BatchGetItem dynamodb:GetItem dynamodb:Query';
export const READ_AND_PUT = 'dynamodb:BatchGetItem dynamodb:GetItem dynamodb:PutItem dynamodb:Query';
export const READ_AND_WRITE =
  'dynamodb:BatchGetItem dynamodb:DeleteItem dynamodb:GetItem dynamodb:PutItem dynamodb:Query dynamodb:UpdateItem';

export function allowedToRole(template: Template, role: string): Record<string, string> {
  const policies = Object.values(template.findResources('AWS::IAM::Policy', { Properties: { Roles: [{ Ref: role }] } }));
  if (policies.length !== 1) throw new Error(`${role} has ${policies.length} policies`);
  return allowed(policies[0] as Resource);
}
