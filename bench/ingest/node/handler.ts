// Ingest's job with the JavaScript SDK v3.

import { createHash, createHmac, timingSafeEqual } from "node:crypto";
import { GetSecretValueCommand, SecretsManagerClient } from "@aws-sdk/client-secrets-manager";
import { SendMessageCommand, SQSClient } from "@aws-sdk/client-sqs";

export interface UrlEvent {
  headers: Record<string, string | undefined>;
  body?: string;
  isBase64Encoded: boolean;
}

interface Reply {
  statusCode: number;
  body: string;
}

const MAX_BODY_BYTES = 256 * 1024;

const sqs = new SQSClient();
const secret = new SecretsManagerClient()
  .send(new GetSecretValueCommand({ SecretId: process.env.LISTINGSAPI_WEBHOOK_SECRET_ARN }))
  .then(({ SecretString }) => {
    if (!SecretString) throw new Error("the secret has no value");
    return SecretString.trim();
  });

function challengeNonce(text: string): string | undefined {
  try {
    const payload = JSON.parse(text) as { event?: string; nonce?: string };
    return payload.event === "endpoint.verification" ? payload.nonce : undefined;
  } catch {
    return undefined;
  }
}

export async function handler(event: UrlEvent): Promise<Reply> {
  const body = Buffer.from(event.body ?? "", event.isBase64Encoded ? "base64" : "utf8");
  if (body.length > MAX_BODY_BYTES) return { statusCode: 413, body: "too large" };
  const key = await secret;
  const expected = Buffer.from(`sha256=${createHmac("sha256", key).update(body).digest("base64")}`);
  const signature = Buffer.from(event.headers["x-listingsapi-signature"] ?? "");
  if (signature.length !== expected.length || !timingSafeEqual(signature, expected)) {
    return { statusCode: 401, body: "bad signature" };
  }
  const text = body.toString();
  const nonce = challengeNonce(text);
  if (nonce !== undefined) {
    return { statusCode: 200, body: createHmac("sha256", key).update(nonce).digest("hex") };
  }

  const hash = createHash("sha256").update(body).digest("hex");
  await sqs.send(
    new SendMessageCommand({
      QueueUrl: process.env.MIRROR_QUEUE_URL,
      MessageBody: text,
      MessageGroupId: hash,
      MessageDeduplicationId: hash,
      MessageAttributes: { received_at_ms: { DataType: "String", StringValue: String(Date.now()) } },
    }),
  );
  console.log(JSON.stringify({ message: "queued", hash }));
  return { statusCode: 200, body: "queued" };
}
