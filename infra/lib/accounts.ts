import { ArnFormat, Stack, Validations } from 'aws-cdk-lib';
import type { MirrorFunction } from './mirror-function';

/**
 * The names of the two secrets that hold every further account's signing secret and API key.
 * `account add` creates them, so a stack with one account does not pay for them.
 */
export interface FurtherSecrets {
  readonly signingSecrets: string;
  readonly apiKeys: string;
}

export function furtherSecrets(stackName: string): FurtherSecrets {
  return { signingSecrets: `listings-mirror/${stackName}/signing-secrets`, apiKeys: `listings-mirror/${stackName}/api-keys` };
}

export function allowSecret(reader: MirrorFunction, name: string): void {
  const resourceName = `${name}*`;
  const arn = Stack.of(reader).formatArn({ service: 'secretsmanager', resource: 'secret', resourceName, arnFormat: ArnFormat.COLON_RESOURCE_NAME });
  reader.allow(['secretsmanager:GetSecretValue'], arn);
  Validations.of(reader).acknowledge({
    id: 'AwsSolutions-IAM5',
    reason: "A secret's ARN ends in random characters, and this one is created after the stack.",
  });
}
