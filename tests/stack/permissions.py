"""Users who may do only what the manual lists for a command."""

import json
import uuid

from deployment import Deployment

READ = ["GetItem", "BatchGetItem", "Query"]
WRITE = [*READ, "PutItem"]
SET_SECRETS = [
    f"secretsmanager:{action}"
    for action in ["GetSecretValue", "PutSecretValue", "CreateSecret", "UpdateSecretVersionStage"]
]


def user(stack: Deployment, others: list[str], **by_table: list[str]) -> dict[str, str]:
    """Each keyword is the output that names a table. Returns the credentials, as variables."""
    grants = [(["cloudformation:DescribeStacks", *others], ["*"])]
    for output, actions in by_table.items():
        table = stack.aws["dynamodb"].describe_table(TableName=stack.outputs[output])["Table"]
        resources = [table["TableArn"], f"{table['TableArn']}/index/*"]
        grants.append(([f"dynamodb:{action}" for action in actions], resources))
    statements = [{"Effect": "Allow", "Action": what, "Resource": on} for what, on in grants]
    policy = stack.aws["iam"].create_policy(
        PolicyName=f"policy-{uuid.uuid4()}",
        PolicyDocument=json.dumps({"Version": "2012-10-17", "Statement": statements}),
    )
    return stack.aws.user_with(policy["Policy"]["Arn"])


def for_account_add(stack: Deployment) -> dict[str, str]:
    return user(
        stack, SET_SECRETS, RecordsTable=READ, LogTable=READ, ControlTable=WRITE, ConfigTable=WRITE
    )


def for_account_purge(stack: Deployment) -> dict[str, str]:
    return user(
        stack,
        [*SET_SECRETS, "events:PutEvents"],
        RecordsTable=[*READ, "DeleteItem"],
        LogTable=[*READ, "DeleteItem"],
        ControlTable=[*WRITE, "DeleteItem"],
        ConfigTable=[*WRITE, "DeleteItem"],
    )


def for_doctor(stack: Deployment, deep: bool = False) -> dict[str, str]:
    others = [
        "cloudwatch:DescribeAlarms",
        "events:DescribeEventBus",
        "events:DescribeRule",
        "lambda:GetAccountSettings",
        "lambda:GetFunctionConcurrency",
        "lambda:ListEventSourceMappings",
        # The emulator takes GetFunctionConcurrency for this.
        "lambda:PutFunctionConcurrency",
        "secretsmanager:GetSecretValue",
        "sns:ListSubscriptionsByTopic",
        "sqs:GetQueueAttributes",
    ]
    control = WRITE if deep else READ
    return user(
        stack, others, RecordsTable=READ, LogTable=READ, ControlTable=control, ConfigTable=READ
    )


def for_restore(stack: Deployment) -> dict[str, str]:
    return user(
        stack,
        ["secretsmanager:GetSecretValue"],
        RecordsTable=[*WRITE, "DeleteItem"],
        LogTable=[*WRITE, "DeleteItem"],
        ControlTable=[*WRITE, "DeleteItem"],
        ConfigTable=[*WRITE, "DeleteItem"],
    )
