import { RemovalPolicy, Validations } from 'aws-cdk-lib';
import * as dynamodb from 'aws-cdk-lib/aws-dynamodb';
import { Construct } from 'constructs';
import definitions from '../../shared/store/tables.json';
import { pin } from './pin';

interface Keys {
  partitionKey: string;
  sortKey: string;
}

/** One entry of tables.json, from which the embedded store makes its tables too. */
interface TableDefinition extends Keys {
  indexes: (Keys & { name: string; include: string[] })[];
  timeToLive?: string;
  stream?: string;
}

/** Tables that were restored from a backup, or left by an earlier stack. */
export interface ExistingTables {
  readonly records?: dynamodb.ITable;
  readonly config?: dynamodb.ITable;
}

export class Tables extends Construct {
  readonly records: dynamodb.ITable;
  readonly log: dynamodb.ITable;
  readonly control: dynamodb.ITable;
  /** Destinations, with their URLs and secrets, and the hashes of the HTTP API's keys. */
  readonly config: dynamodb.ITable;

  constructor(scope: Construct, id: string, existing: ExistingTables) {
    super(scope, id);
    this.records = existing.records ?? keptTable(this, 'Records');
    this.log = newTable(this, 'LogTable', definitions.log, { keep: false });
    this.control = newTable(this, 'ControlTable', definitions.control, { keep: false });
    this.config = existing.config ?? keptTable(this, 'Config');
  }

  /** The ARNs of the records table's indexes: the one named, or all. */
  recordIndexArns(only?: string): string[] {
    return definitions.records.indexes
      .filter(({ name }) => only === undefined || name === only)
      .map(({ name }) => `${this.records.tableArn}/index/${name}`);
  }
}

/** A table that is backed up, and outlives its stack. */
export function keptTable(scope: Construct, name: 'Records' | 'Config'): dynamodb.Table {
  return newTable(scope, `${name}Table`, name === 'Records' ? definitions.records : definitions.config, { keep: true });
}

function newTable(scope: Construct, id: string, definition: TableDefinition, { keep }: { keep: boolean }): dynamodb.Table {
  const table = new dynamodb.Table(scope, id, {
    ...keys(definition),
    billingMode: dynamodb.BillingMode.PAY_PER_REQUEST,
    timeToLiveAttribute: definition.timeToLive,
    stream: definition.stream as dynamodb.StreamViewType | undefined,
    pointInTimeRecoverySpecification: keep ? { pointInTimeRecoveryEnabled: true } : undefined,
    // A first deploy that fails has no data to keep.
    removalPolicy: keep ? RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE : RemovalPolicy.DESTROY,
  });
  for (const index of definition.indexes) {
    table.addGlobalSecondaryIndex({
      indexName: index.name,
      ...keys(index),
      ...(index.include.length === 0
        ? { projectionType: dynamodb.ProjectionType.KEYS_ONLY }
        : { projectionType: dynamodb.ProjectionType.INCLUDE, nonKeyAttributes: index.include }),
    });
  }
  if (!keep) {
    Validations.of(table).acknowledge({
      id: 'AwsSolutions-DDB3',
      reason: 'It holds expiring log entries or working state, and a backup would keep erased text for longer.',
    });
  }
  return pin(table, id);
}

function keys({ partitionKey, sortKey }: Keys): { partitionKey: dynamodb.Attribute; sortKey: dynamodb.Attribute } {
  const type = dynamodb.AttributeType.STRING;
  return { partitionKey: { name: partitionKey, type }, sortKey: { name: sortKey, type } };
}
