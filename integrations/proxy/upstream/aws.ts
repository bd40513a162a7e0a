// AWS's signatures and its event stream, by way of its SDK for JavaScript, which shares no code with the governor's.

import assert from "node:assert/strict";
import type { IncomingMessage } from "node:http";
import { EventStreamCodec } from "@smithy/core/event-streams";
import { Hash } from "@smithy/core/serde";
import { SignatureV4 } from "@smithy/signature-v4";

/** Each made-up key has a secret of its own, and a temporary one has a token too. */
export const credentialsOf = (key: string) => ({
  accessKeyId: key,
  secretAccessKey: `secret-of-${key}`,
  sessionToken: key.startsWith("ASIA") ? `token-of-${key}` : undefined,
});

const SERVICES = [
  [/^bedrock(-runtime)?\./, "bedrock"],
  [/^bedrock-mantle\./, "bedrock-mantle"],
  [/^aws-external-anthropic\./, "aws-external-anthropic"],
] as const;

/** The key that a request is signed with, if it is signed. */
export const keyOf = (headers: IncomingMessage["headers"]) =>
  /^AWS4-HMAC-SHA256 Credential=([^/]+)/.exec(headers.authorization ?? "")?.[1];

/** Throws if a request has a signature that AWS would reject. */
export async function checkSignature(
  { method = "", url = "", headers }: IncomingMessage,
  body: Buffer,
): Promise<void> {
  const key = keyOf(headers);
  if (!key) return;
  const [, region = "", service = "", names = "", given] =
    /\/([^/]+)\/([^/]+)\/aws4_request, ?SignedHeaders=([^,]+), ?Signature=(\w+)$/.exec(
      headers.authorization ?? "",
    ) ?? [];
  const host = headers.host ?? "";
  const expected = SERVICES.find(([pattern]) => pattern.test(host))?.[1];
  assert.ok(
    !expected || (service === expected && host.includes(`.${region}.`)),
    `the scope does not fit ${host}`,
  );
  const signed = names.split(";");
  const needed = ["host", ...Object.keys(headers).filter((name) => name.startsWith("x-amz-"))];
  assert.deepEqual(
    needed.filter((name) => !signed.includes(name)),
    [],
    "these headers must be signed",
  );
  const credentials = credentialsOf(key);
  assert.equal(headers["x-amz-security-token"], credentials.sessionToken);

  const hash = new Hash("sha256");
  hash.update(body);
  const bodyHash = Buffer.from(await hash.digest()).toString("hex");
  assert.equal(headers["x-amz-content-sha256"] ?? bodyHash, bodyHash, "the body has another hash");
  const sha256 = Hash.bind(null, "sha256");
  const signer = new SignatureV4({ credentials, region, service, sha256, applyChecksum: false });
  const { pathname, searchParams } = new URL(url, "https://any");
  const request = {
    ...{
      method,
      protocol: "https:",
      hostname: host,
      path: pathname,
      query: Object.fromEntries(searchParams),
      body,
    },
    headers: Object.fromEntries(signed.map((name) => [name, String(headers[name])])),
  };
  const date = String(headers["x-amz-date"]).replace(/(....)(..)(..)T(..)(..)/, "$1-$2-$3T$4:$5:");
  const again = await signer.sign(request, { signingDate: new Date(date), signableHeaders: new Set(signed) });
  assert.equal(again.headers.authorization?.split("Signature=")[1], given, "the signature does not match");
}

const codec = new EventStreamCodec(
  (bytes) => Buffer.from(bytes).toString(),
  (text) => Buffer.from(text),
);

/** One event of a stream. Bedrock pads each with the member `p`. */
export function frame(name: string, payload: object): Buffer {
  const text = (value: string) => ({ type: "string" as const, value });
  const headers = {
    ":event-type": text(name),
    ":content-type": text("application/json"),
    ":message-type": text("event"),
  };
  return Buffer.from(
    codec.encode({ headers, body: Buffer.from(JSON.stringify({ ...payload, p: "abcdef" })) }),
  );
}
