import { type Duration, RemovalPolicy } from 'aws-cdk-lib';
import * as iam from 'aws-cdk-lib/aws-iam';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import * as logs from 'aws-cdk-lib/aws-logs';
import { Construct } from 'constructs';
import { pin } from './pin';
import type { Settings } from './settings';

/** What is the same for every function of a stack. */
export interface CommonProps {
  readonly settings: Settings;
  readonly stackName: string;
  readonly code: (binary: string) => lambda.Code;
}

export interface MirrorFunctionProps {
  readonly description: string;
  readonly memorySize: number;
  readonly timeout: Duration;
  readonly reservedConcurrentExecutions?: number;
  readonly environment: Record<string, string>;
}

/** One of the Rust functions, with a log group and a role that at first can only write to it. */
export class MirrorFunction extends Construct {
  readonly function: lambda.Function;

  /** @param id the binary's name, capitalised */
  constructor(scope: Construct, id: string, { settings, stackName, code }: CommonProps, { environment, ...props }: MirrorFunctionProps) {
    super(scope, id);
    const binary = id.toLowerCase();
    const functionName = `${stackName}-${binary}`;

    const logGroup = new logs.LogGroup(this, 'Logs', {
      logGroupName: `/aws/lambda/${functionName}`,
      retention: settings.logRetentionDays,
      removalPolicy: RemovalPolicy.DESTROY,
    });
    // CDK's default role may write to every log group in the account.
    const role = new iam.Role(this, 'Role', { assumedBy: new iam.ServicePrincipal('lambda.amazonaws.com') });

    this.function = new lambda.Function(this, 'Function', {
      ...props,
      functionName,
      role,
      logGroup,
      runtime: lambda.Runtime.PROVIDED_AL2023,
      handler: 'bootstrap',
      architecture: settings.architecture === 'arm64' ? lambda.Architecture.ARM_64 : lambda.Architecture.X86_64,
      code: code(binary),
      environment: { MIRROR_STACK: stackName, MIRROR_ACCOUNT: settings.account, ...environment },
    });
    this.allow(['logs:CreateLogStream', 'logs:PutLogEvents'], logGroup.logGroupArn);

    pin(logGroup, `${id}Logs`);
    pin(role, `${id}Role`);
    pin(this.function, id);
  }

  /** Grants exactly these actions; CDK's `grantReadWriteData` and its kin add Scan, DeleteItem and more. */
  allow(actions: string[], ...resources: string[]): void {
    this.function.addToRolePolicy(new iam.PolicyStatement({ actions, resources }));
  }
}
