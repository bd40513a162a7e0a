// A program on boto3, and whose credentials its requests are signed with.

import assert from "node:assert/strict";
import { appendFileSync, chmodSync, globSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { type TestContext, test } from "node:test";
import { GOVERNOR, NODE_MODULES, PYTHON, Sandbox } from "../harness/sandbox.ts";
import { CONDENSE_IN_TURN, calls, refIn, send, source } from "../proxy/harness.ts";
import { credentialsOf, keyOf } from "../proxy/upstream/aws.ts";
import type { Json } from "../proxy/upstream/dialect.ts";
import { inOrder } from "../proxy/upstream/index.ts";
import { Internet } from "./internet.ts";
import { AWS, logInWithSso, SECRET, storeAwsProfile } from "./logins.ts";

async function start(t: TestContext) {
  const [box, internet] = [new Sandbox(t), await Internet.start(t)];
  Object.assign(box.env, {
    AWS_CA_BUNDLE: internet.authority,
    AWS_DEFAULT_REGION: "us-east-1",
    AWS_EC2_METADATA_DISABLED: "true",
    PATH: `${dirname(GOVERNOR)}:/usr/bin:/bin`,
  });
  for (const name of "abcde") box.write(`${name}.rs`, source(name));
  const run = (options = {}, operation = "converse", ...flags: string[]) => {
    const program = [PYTHON, join(import.meta.dirname, "boto3_agent.py"), operation, JSON.stringify(options)];
    return box.run(GOVERNOR, ["run", ...flags, "--", ...program]);
  };
  const keys = () => internet.model.requests.map(({ headers }) => keyOf(headers));
  return { box, internet, upstream: internet.model, run, keys };
}

const read = (name: string) => calls(name, "read", { path: `${name}.rs` });

for (const operation of ["converse", "invoke"]) {
  test(`${operation}: it is cached, condenses, recalls and replays, and no credential is stored`, async (t) => {
    const { box, upstream, run } = await start(t);
    Object.assign(box.env, AWS);
    box.write(".governor/policy.toml", CONDENSE_IN_TURN);
    upstream.respond = inOrder(...[..."abcde"].map(read), (request) =>
      calls("back", "recall", { ref: refIn(request.text("user")) }),
    );
    const { status, stderr } = await run({ region_name: "eu-west-3" }, operation);
    assert.deepEqual([status, upstream.refusals], [0, []], stderr);
    assert.match(stderr, /^governor: 7 requests cost \$0\.\d+/m);
    assert.equal(upstream.request(-1).headers.host, "bedrock-runtime.eu-west-3.amazonaws.com");
    assert.equal(upstream.request(-1).result("back"), source("a").trimEnd());
    assert.ok(upstream.requests.some(({ usage }) => (usage?.read ?? 0) > 0));
    await box.assertReplays();

    await box.governor("export", "last", "--output", "../recorded.jsonl");
    for (const file of globSync(join(box.root, "{journal.db*,recorded.jsonl}")))
      assert.ok(!readFileSync(file, "latin1").match(`${SECRET}|bedrock\\.[0-9a-f]{32}`), file);
    for (const name of Object.keys(AWS).slice(0, 2)) delete box.env[name];
    const replayed = await run({}, operation, "--yes", "--replay", "../recorded.jsonl");
    assert.match(replayed.stderr, /7 requests as recorded/);
    assert.equal(upstream.requests.length, 7);
  });
}

test("a profile that the program names outranks the key in its variables", async (t) => {
  const { box, run, keys } = await start(t);
  Object.assign(box.env, AWS);
  storeAwsProfile(box, "us-east-1");
  await run({ profile_name: "team" });
  assert.deepEqual(keys(), [`AKIA-team-${SECRET}`]);
});

test("each client keeps its own identity, also after a rejection", async (t) => {
  const { box, internet, upstream, keys } = await start(t);
  storeAwsProfile(box, "us-east-1");
  logInWithSso(box, internet);
  box.write(
    join(box.home, ".aws/credentials"),
    readFileSync(join(box.home, ".aws/credentials"), "utf8").replace("[team]", "[prod]"),
  );
  box.env.AWS_PROFILE = "team";
  upstream.respond = inOrder({ status: 403, text: "Denied." });
  const program = `import boto3, contextlib
clients = {name: boto3.Session(profile_name=name).client("bedrock-runtime") for name in ["team", "prod"]}
for name in ["team", "prod", "team", "prod"]:
    with contextlib.suppress(Exception): clients[name].converse(modelId="m", messages=[{"role": "user", "content": [{"text": name}]}])`;
  await box.run(GOVERNOR, ["run", "--", PYTHON, "-c", program]);
  assert.deepEqual(
    keys().map((key) => key?.slice(0, 4)),
    ["ASIA", "AKIA", "ASIA", "AKIA"],
  );
});

test("AWS's SDK for JavaScript, which speaks HTTP/2, is governed", async (t) => {
  const { box, upstream } = await start(t);
  Object.assign(box.env, AWS);
  const program = `const sdk = require(${JSON.stringify(join(NODE_MODULES, "@aws-sdk/client-bedrock-runtime"))});
const call = new sdk.ConverseCommand({ modelId: "m", messages: [{ role: "user", content: [{ text: "Hello." }] }] });
new sdk.BedrockRuntimeClient().send(call).then(({ output }) => console.log(output.message.content[0].text));`;
  const { stdout, stderr } = await box.run(GOVERNOR, ["run", "--", process.execPath, "-e", program]);
  assert.deepEqual([stdout, upstream.refusals], ["Done.\n", []], stderr);
  assert.match(stderr, /^governor: 1 request/m);
});

test("with two roles in one account it is left alone, and is not started with a budget", async (t) => {
  const { box, internet, upstream, run } = await start(t);
  logInWithSso(box, internet);
  box.env.AWS_PROFILE = "team";
  appendFileSync(
    join(box.home, ".aws/config"),
    "[profile admin]\nrole_arn = arn:aws:iam::123456789012:role/admin\n",
  );
  assert.match((await run({}, "converse", "--max-usd", "1")).stderr, /was not started.*`admin`/);
  assert.equal(upstream.requests.length, 0);
  assert.match((await run()).stderr, /`bedrock` are not governed.*`admin`/);
  assert.equal(upstream.requests.length, 1);
});

test("a credential process is asked, with the program's variables", async (t) => {
  const { box, run, keys } = await start(t);
  const { accessKeyId, secretAccessKey } = credentialsOf(`AKIA-process-${SECRET}`);
  box.env.VAULT = JSON.stringify({ Version: 1, AccessKeyId: accessKeyId, SecretAccessKey: secretAccessKey });
  chmodSync(box.write("vault", '#!/bin/sh\necho "$VAULT"'), 0o755);
  box.write(join(box.home, ".aws/config"), "[default]\ncredential_process = ./vault\n");
  await run();
  assert.deepEqual(keys(), [accessKeyId]);
});

test("the keys of a single sign-on are kept while they last, and then renewed", async (t) => {
  const { box, internet, upstream, run, keys } = await start(t);
  box.env.AWS_PROFILE = "team";
  for (const [lifetimeMs, different] of [
    [3_600_000, 1],
    [30_000, 3],
  ] as const) {
    logInWithSso(box, internet, lifetimeMs);
    upstream.requests.length = 0;
    upstream.respond = inOrder(read("a"), read("b"));
    const { status, stderr } = await run();
    assert.deepEqual([status, upstream.refusals, new Set(keys()).size], [0, [], different], stderr);
  }
});

test("a request with an identity that the governor cannot find is refused, and is not sent as another", async (t) => {
  const { box, internet, upstream, run } = await start(t);
  logInWithSso(box, internet);
  box.env.AWS_PROFILE = "team";
  const other = "[profile other]\nsso_session = depot\nsso_account_id = 999999999999\nsso_role_name = dev\n";
  appendFileSync(join(box.home, ".aws/config"), other);
  const inCode = {
    aws_access_key_id: "ASIA-code",
    aws_secret_access_key: "other",
    aws_session_token: "other",
  };
  for (const options of [inCode, { profile_name: "other" }]) {
    const { status, stderr } = await run(options);
    assert.match(stderr, /signed with other credentials/);
    assert.deepEqual([status, upstream.requests], [1, []]);
  }
});

test("no other program gets a request signed, and none is signed for another service", async (t) => {
  const { box, upstream, run } = await start(t);
  Object.assign(box.env, AWS);
  const answers: string[] = [];
  upstream.respond = inOrder(
    calls("url", "shell", { command: "echo $AWS_ENDPOINT_URL_BEDROCK_RUNTIME" }),
    async (request) => {
      const url = request.result("url");
      const signedFor = (service: string): Json => ({
        "x-amz-date": "20270101T000000Z",
        authorization: `AWS4-HMAC-SHA256 Credential=${AWS.AWS_ACCESS_KEY_ID}/20270101/us-east-1/${service}/aws4_request, SignedHeaders=host, Signature=00`,
      });
      const attempts = [
        [url.replace(/\.\w+$/, ""), "bedrock"],
        [url, "bedrock"],
        [url, "s3"],
      ] as const;
      for (const [base, service] of attempts)
        answers.push((await send(`${base}/model/any/converse`, request.raw, signedFor(service))).text);
      return { text: "Done." };
    },
  );
  await run();
  assert.match(answers.join("\n"), /not from the program.*\n.*own signature is wrong.*\n.*another service/);
  assert.equal(upstream.requests.length, 2);
});
