"""Ingest's job with boto3, run by AWS's own runtime client."""

import base64
import hashlib
import hmac
import json
import os
import time
from typing import Any

import boto3

MAX_BODY_BYTES = 256 * 1024
QUEUE_URL = os.environ["MIRROR_QUEUE_URL"]
SECRET_ARN = os.environ["LISTINGSAPI_WEBHOOK_SECRET_ARN"]

sqs = boto3.client("sqs")
stored = boto3.client("secretsmanager").get_secret_value(SecretId=SECRET_ARN)
key = stored["SecretString"].strip().encode()


def reply(status: int, text: str) -> dict[str, object]:
    return {"statusCode": status, "body": text}


def challenge_nonce(body: bytes) -> str | None:
    try:
        payload = json.loads(body)
        if payload["event"] == "endpoint.verification":
            return str(payload["nonce"])
    except (ValueError, KeyError, TypeError):
        pass
    return None


def handler(event: dict[str, Any], _context: object) -> dict[str, object]:
    text = event.get("body", "")
    body = base64.b64decode(text) if event["isBase64Encoded"] else text.encode()
    if len(body) > MAX_BODY_BYTES:
        return reply(413, "too large")
    expected = b"sha256=" + base64.b64encode(hmac.digest(key, body, "sha256"))
    signature = event["headers"].get("x-listingsapi-signature", "").encode()
    if not hmac.compare_digest(signature, expected):
        return reply(401, "bad signature")
    if (nonce := challenge_nonce(body)) is not None:
        return reply(200, hmac.digest(key, nonce.encode(), "sha256").hex())

    digest = hashlib.sha256(body).hexdigest()
    now_ms = str(time.time_ns() // 1_000_000)
    sqs.send_message(
        QueueUrl=QUEUE_URL,
        MessageBody=body.decode(),
        MessageGroupId=digest,
        MessageDeduplicationId=digest,
        MessageAttributes={"received_at_ms": {"DataType": "String", "StringValue": now_ms}},
    )
    print(json.dumps({"message": "queued", "hash": digest}))
    return reply(200, "queued")
