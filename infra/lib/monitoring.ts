import { Duration, Stack } from 'aws-cdk-lib';
import * as cloudwatch from 'aws-cdk-lib/aws-cloudwatch';
import { SnsAction } from 'aws-cdk-lib/aws-cloudwatch-actions';
import type * as lambda from 'aws-cdk-lib/aws-lambda';
import type * as sns from 'aws-cdk-lib/aws-sns';
import { Construct } from 'constructs';
import { pin } from './pin';
import type { Queues } from './queues';
import type { Settings } from './settings';

export interface MonitoringProps {
  readonly ingest: lambda.IFunction;
  readonly consumer: lambda.IFunction;
  readonly reconciler: lambda.IFunction;
  readonly publisher: lambda.IFunction;
  readonly relay: lambda.IFunction;
  readonly web: lambda.IFunction | undefined;
  readonly queues: Queues;
  readonly topic: sns.ITopic;
  readonly settings: Settings;
  readonly stackName: string;
}

/** The metrics that the functions write to their logs. Each is billed for the hours in which it is written. */
type CustomMetric =
  | 'BadSignatures'
  | 'SweepsBehind'
  | 'KeyRejected'
  | 'MassDisappearance'
  | 'Recovered'
  | 'DestinationsFailing';

interface AlarmDefinition extends Partial<cloudwatch.AlarmProps> {
  readonly metric: cloudwatch.IMetric;
  /** What happened and what to do next. It is the body of the email. */
  readonly alarmDescription: string;
}

/** An alarm's full name is this and its own name. */
export function alarmPrefix(stackName: string): string {
  return `${stackName}-`;
}

export class Monitoring extends Construct {
  readonly alarms: cloudwatch.Alarm[];
  private readonly stackName: string;

  constructor(scope: Construct, id: string, props: MonitoringProps) {
    super(scope, id);
    this.stackName = props.stackName;
    const definitions = Object.entries(this.definitions(props)).filter(
      // ministack refuses a stack that has an alarm on metric math.
      ([, { metric }]) => !(props.settings.emulator && metric instanceof cloudwatch.MathExpression),
    );
    this.alarms = definitions.map(([name, definition]) => {
      const alarm = new cloudwatch.Alarm(this, name, {
        alarmName: alarmPrefix(this.stackName) + name,
        threshold: 1,
        evaluationPeriods: 1,
        comparisonOperator: cloudwatch.ComparisonOperator.GREATER_THAN_OR_EQUAL_TO_THRESHOLD,
        treatMissingData: cloudwatch.TreatMissingData.NOT_BREACHING,
        ...definition,
      });
      alarm.addAlarmAction(new SnsAction(props.topic));
      return pin(alarm, `${name}Alarm`);
    });
    if (props.settings.dashboard) this.addDashboard(props);
  }

  private definitions({ ingest, publisher, relay, web, queues }: MonitoringProps): Record<string, AlarmDefinition> {
    const run = (command: string): string => `\`listings-mirror ${command} --stack ${this.stackName}\``;
    const logs = (name: string): string => `the log group /aws/lambda/${this.stackName}-${name}`;
    const quarterHour = Duration.minutes(15);
    // The metrics are for all accounts together.
    const whose = ` With several accounts, ${run('status --all-accounts')} names the one at fault.`;

    return {
      IngestErrors: {
        // A 503 that the function chose to send is not among Lambda's Errors.
        metric: ingest.metric('Url5xxCount', { statistic: 'Sum' }),
        alarmDescription:
          'A webhook was answered with an error, and the vendor does not retry. Sweeps will recover the state. ' +
          `Run ${run('doctor')} and read ${logs('ingest')}.`,
      },
      IngestThrottled: {
        metric: ingest.metricThrottles(),
        alarmDescription:
          'Lambda turned a webhook away because the account ran out of concurrency. Sweeps will recover the state. ' +
          `Run ${run('doctor')}, and raise the Lambda quota "Concurrent executions" in Service Quotas.`,
      },
      BadSignatures: {
        metric: this.custom('BadSignatures', 'Sum', Duration.hours(1)),
        threshold: 1,
        alarmDescription:
          'A webhook has arrived with a wrong signature. If the signing secret was regenerated, ' +
          `run ${run('secret set')}. If ${run('deliveries')} shows recent deliveries, it came from someone else and is harmless. ` +
          `For a further account, the warnings in ${logs('ingest')} have its label.`,
      },
      QueueAge: {
        metric: queues.deliveries.metricApproximateAgeOfOldestMessage(),
        threshold: quarterHour.toSeconds(),
        alarmDescription:
          'A webhook has waited 15 minutes to be applied. Nothing is lost for 14 days. ' +
          `Run ${run('doctor')} and read ${logs('consumer')}.`,
      },
      DeadLetters: {
        metric: queues.deadLetters.metricApproximateNumberOfMessagesVisible(),
        alarmDescription:
          `Webhooks could not be applied. Find the cause in ${logs('consumer')}, then run ${run('replay --dead-letters')}. ` +
          'After 12 days they move to the log, as quarantined deliveries.',
      },
      // Both catch up by themselves, so only a failure that lasts is worth an alarm.
      PublisherFailures: {
        metric: publisher.metricErrors(),
        evaluationPeriods: 3,
        datapointsToAlarm: 2,
        alarmDescription:
          `Events keep failing to reach the bus. Find the cause in ${logs('publisher')}, and run ${run('doctor')}. ` +
          'Once it is fixed, they are sent by themselves.',
      },
      RelayFailures: {
        metric: relay.metricErrors(),
        evaluationPeriods: 3,
        alarmDescription:
          `The relay has been failing for 15 minutes. Find the cause in ${logs('relay')}, and run ${run('doctor')}. ` +
          'Once it is fixed, it catches up by itself.',
      },
      DestinationFailing: {
        // The relay writes this only while it is above zero, so a healthy stack does not pay for it.
        metric: this.custom('DestinationsFailing', 'Maximum', quarterHour),
        alarmDescription:
          'A destination has been failing for 15 minutes, was disabled by its receiver, or refused an alert. What it has not got ' +
          `is kept for 30 days. Run ${run('destination list')} to see which, and ${run('destination attempts NAME')} to see why.` +
          whose,
      },
      StaleSweep: {
        metric: this.custom('SweepsBehind', 'Minimum', quarterHour),
        evaluationPeriods: 4,
        // Every run reports, so silence means that the reconciler is not running.
        treatMissingData: cloudwatch.TreatMissingData.BREACHING,
        alarmDescription:
          'For an hour a sweep has been overdue, or the reconciler has not run, so lost webhooks are not being made up for. ' +
          `Run ${run('status')} and ${run('doctor')}. If the budget is the cause, raise budgetShare or mirror fewer families.` +
          whose,
      },
      KeyRejected: {
        metric: this.custom('KeyRejected', 'Maximum', quarterHour),
        alarmDescription:
          'Listings API rejects the API key: it was revoked, or the account is unpaid. Nothing is confirmed or recovered ' +
          `until you run ${run('secret set --api-key')} with a working key.` +
          whose,
      },
      MassDisappearance: {
        metric: this.custom('MassDisappearance', 'Maximum', quarterHour),
        alarmDescription:
          "Many records vanished from the vendor's lists at once. None was deleted here. " +
          `Run ${run('status')} to see which kind, and check that the API key belongs to the right account. ` +
          `If they are really gone, run ${run('sync KIND --accept-deletions')}.` +
          whose,
      },
      WebhooksSilent: {
        metric: new cloudwatch.MathExpression({
          label: 'Changes recovered while no webhook arrived',
          expression: 'IF(FILL(webhooks, 0) == 0, recovered, 0)',
          usingMetrics: {
            recovered: this.custom('Recovered', 'Sum'),
            webhooks: queues.deliveries.metricNumberOfMessagesSent(),
          },
          period: Duration.hours(6),
        }),
        threshold: 3,
        alarmDescription:
          'In 6 hours no webhook arrived, yet sweeps found changes that should have had one. On the Webhooks page of ' +
          `the vendor's dashboard, check that the URL is the one that ${run('doctor')} prints, and press Verify.`,
      },
      ...(web && {
        WebErrors: {
          metric: web.metric('Url5xxCount', { statistic: 'Sum' }),
          // On a new stack the reports answer 503 until the relay has first run.
          evaluationPeriods: 3,
          alarmDescription:
            'The HTTP API has been answering with errors for 15 minutes. Webhooks do not pass through it. ' +
            `Run ${run('doctor')} and read ${logs('web')}.`,
        },
      }),
    };
  }

  private addDashboard({ ingest, consumer, reconciler, publisher, relay, web, queues }: MonitoringProps): void {
    const graph = (title: string, ...left: cloudwatch.IMetric[]): cloudwatch.IWidget =>
      new cloudwatch.GraphWidget({ title, left, width: 8 });
    const functions = Object.entries({ ingest, consumer, reconciler, publisher, relay, ...(web && { web }) });

    const dashboard = new cloudwatch.Dashboard(this, 'Dashboard', {
      // Dashboard names are global, while stack names are per region.
      dashboardName: `${this.stackName}-${Stack.of(this).region}`,
      widgets: [
        [new cloudwatch.AlarmStatusWidget({ title: 'Alarms', alarms: this.alarms, width: 24 })],
        [
          graph(
            'Changes: announced by webhook, or recovered',
            queues.deliveries.metricNumberOfMessagesSent({ label: 'webhooks' }),
            this.custom('Recovered', 'Sum'),
          ),
          graph('Time to answer (the vendor waits 5 s)', ingest.metric('UrlRequestLatency', { statistic: 'p99' })),
          graph(
            'Webhooks refused',
            ingest.metric('Url5xxCount', { statistic: 'Sum' }),
            ingest.metricThrottles(),
            this.custom('BadSignatures', 'Sum'),
          ),
        ],
        [
          graph('Oldest queued webhook', queues.deliveries.metricApproximateAgeOfOldestMessage()),
          graph('Sweeps behind', this.custom('SweepsBehind', 'Maximum')),
          graph('Function errors', ...functions.map(([label, fn]) => fn.metricErrors({ label }))),
        ],
      ],
    });
    if (web) {
      dashboard.addWidgets(
        graph('API requests', web.metric('UrlRequestCount', { statistic: 'Sum' })),
        graph('API copies running', web.metric('ConcurrentExecutions', { statistic: 'Maximum' })),
        graph('API requests that failed', web.metric('Url5xxCount', { statistic: 'Sum' }), web.metricThrottles()),
      );
    }
    pin(dashboard, 'Dashboard');
  }

  private custom(metricName: CustomMetric, statistic: string, period?: Duration): cloudwatch.Metric {
    return new cloudwatch.Metric({
      namespace: 'ListingsMirror',
      metricName,
      dimensionsMap: { Stack: this.stackName },
      statistic,
      period,
    });
  }
}
