import { CliCredentialsStackSynthesizer, Stack, type StackProps } from 'aws-cdk-lib';
import { Table } from 'aws-cdk-lib/aws-dynamodb';
import { EventBus } from 'aws-cdk-lib/aws-events';
import { Topic } from 'aws-cdk-lib/aws-sns';
import type { Construct } from 'constructs';
import { ListingsMirror } from './listings-mirror';
import type { StackSettings } from './settings';

export const DESCRIPTION = 'listings-mirror: a copy of a Listings API account, and a feed of its changes';

export interface ListingsMirrorStackProps extends StackProps {
  readonly settings?: StackSettings;
  readonly codeDirectory?: string;
}

/** A stack that holds a mirror and nothing else. */
export class ListingsMirrorStack extends Stack {
  readonly mirror: ListingsMirror;

  constructor(scope: Construct, id: string, { settings = {}, codeDirectory, ...props }: ListingsMirrorStackProps = {}) {
    super(scope, id, {
      description: DESCRIPTION,
      // Deploys with the caller's own permissions, as `cargo lambda deploy` and the command line do.
      synthesizer: new CliCredentialsStackSynthesizer(),
      ...props,
    });
    const { eventBusName, topicArn, recordsTableName, configTableName, ...mirrorSettings } = settings;
    this.mirror = new ListingsMirror(this, 'Mirror', {
      ...mirrorSettings,
      codeDirectory,
      eventBus: eventBusName ? EventBus.fromEventBusName(this, 'ExistingBus', eventBusName) : undefined,
      topic: topicArn ? Topic.fromTopicArn(this, 'ExistingTopic', topicArn) : undefined,
      recordsTable: recordsTableName ? Table.fromTableName(this, 'ExistingRecords', recordsTableName) : undefined,
      configTable: configTableName ? Table.fromTableName(this, 'ExistingConfig', configTableName) : undefined,
    });
  }
}
