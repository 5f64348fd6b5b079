import { Duration, Validations } from 'aws-cdk-lib';
import * as sqs from 'aws-cdk-lib/aws-sqs';
import { Construct } from 'constructs';
import { pin } from './pin';

export const CONSUMER_TIMEOUT = Duration.seconds(30);

export class Queues extends Construct {
  /** Webhooks that ingest has acknowledged. */
  readonly deliveries: sqs.Queue;
  /** Deliveries that the consumer could not store in half an hour of trying. */
  readonly deadLetters: sqs.Queue;

  constructor(scope: Construct, id: string, emulator: boolean) {
    super(scope, id);
    const queue = (name: string, props: sqs.QueueProps): sqs.Queue =>
      pin(
        new sqs.Queue(this, name, {
          retentionPeriod: Duration.days(14),
          encryption: sqs.QueueEncryption.SQS_MANAGED,
          enforceSSL: !emulator,
          ...props,
        }),
        name,
      );

    this.deadLetters = queue('DeadLetterQueue', { fifo: true });
    this.deliveries = queue('Queue', {
      fifo: true,
      // Each message is its own group, so these lift the queue's limit of 300 sends a second.
      deduplicationScope: sqs.DeduplicationScope.MESSAGE_GROUP,
      fifoThroughputLimit: sqs.FifoThroughputLimit.PER_MESSAGE_GROUP_ID,
      visibilityTimeout: Duration.seconds(6 * CONSUMER_TIMEOUT.toSeconds()),
      deadLetterQueue: { queue: this.deadLetters, maxReceiveCount: 10 },
    });
    if (emulator) {
      Validations.of(this).acknowledge({ id: 'AwsSolutions-SQS4', reason: 'An emulator speaks plain HTTP.' });
    }
  }
}
