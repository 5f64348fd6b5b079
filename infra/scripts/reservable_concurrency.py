"""Print the most concurrency that one Lambda function, which may not exist yet, can reserve."""

import os
import sys

import boto3
from botocore.exceptions import BotoCoreError, ClientError

# Lambda refuses a reservation that leaves less than this for the account's other functions.
ALWAYS_UNRESERVED = 100


def reservable(function: str) -> int:
    client = boto3.client("lambda", region_name=os.environ.get("AWS_REGION"))
    unreserved: int = client.get_account_settings()["AccountLimit"][
        "UnreservedConcurrentExecutions"
    ]
    try:
        reservation = client.get_function_concurrency(FunctionName=function)
    except client.exceptions.ResourceNotFoundException:
        reservation = {}
    # What the function holds from an earlier deploy is its to reserve again.
    held: int = reservation.get("ReservedConcurrentExecutions", 0)
    return max(0, unreserved + held - ALWAYS_UNRESERVED)


def main(function: str) -> int:
    try:
        print(reservable(function))
    except (BotoCoreError, ClientError) as error:
        needs = "lambda:GetAccountSettings and lambda:GetFunctionConcurrency"
        print(f"Could not read the Lambda quota, which needs {needs}. {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
