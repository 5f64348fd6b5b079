// Stands in for Lambda's Node runtime, whose client is native code. It uses a bare socket so
// that the handler is not charged for `node:http` on this leg.

import { connect } from "node:net";
import { handler, type UrlEvent } from "./handler";

const INVOCATION = "/2018-06-01/runtime/invocation";

const api = new URL(`http://${process.env.AWS_LAMBDA_RUNTIME_API ?? ""}`);
const socket = connect({ host: api.hostname, port: Number(api.port), noDelay: true });

function call(request: string, body = ""): Promise<{ head: string; body: string }> {
  const length = String(Buffer.byteLength(body));
  socket.write(`${request} HTTP/1.1\r\nHost: ${api.host}\r\nContent-Length: ${length}\r\n\r\n${body}`);
  return new Promise((resolve) => {
    let received = Buffer.alloc(0);
    socket.on("data", function collect(chunk: Buffer) {
      received = Buffer.concat([received, chunk]);
      const headEnd = received.indexOf("\r\n\r\n");
      if (headEnd < 0) return;
      const head = received.toString("latin1", 0, headEnd);
      const rest = received.subarray(headEnd + 4);
      if (rest.length < Number(/content-length: (\d+)/i.exec(head)?.[1])) return;
      socket.off("data", collect);
      resolve({ head, body: rest.toString() });
    });
  });
}

async function serve(): Promise<never> {
  for (;;) {
    const { head, body } = await call(`GET ${INVOCATION}/next`);
    const id = /aws-request-id: (\S+)/i.exec(head)?.[1] ?? "";
    const reply = await handler(JSON.parse(body) as UrlEvent);
    await call(`POST ${INVOCATION}/${id}/response`, JSON.stringify(reply));
  }
}

void serve();
