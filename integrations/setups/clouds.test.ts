// Each real host on each cloud, with no more set-up than it needs alone.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { GOVERNOR, type Sandbox } from "../harness/sandbox.ts";
import { assertExtends, CONDENSE_EAGERLY, refIn } from "../proxy/harness.ts";
import * as claudeCode from "../proxy/hosts/claude-code.ts";
import * as codex from "../proxy/hosts/codex.ts";
import { assertWhole, type Host, Run } from "../proxy/hosts/host.ts";
import * as opencode from "../proxy/hosts/opencode.ts";
import type { Json } from "../proxy/upstream/dialect.ts";
import { inOrder } from "../proxy/upstream/index.ts";
import { Internet } from "./internet.ts";
import { AWS, logInToGoogleCloud, logInWithSso, SECRET } from "./logins.ts";

interface Cloud {
  host: Host;
  env?: Record<string, string>;
  prepare?(box: Sandbox, internet: Internet): void;
  /** The size at which the host compacts, and the price in dollars for a million tokens of input. */
  window: number;
  usd: number;
}

const PROFILE = "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/abc123";
const BEDROCK = { ...AWS, CLAUDE_CODE_USE_BEDROCK: "1" };
const AZURE = { AZURE_API_KEY: SECRET, AZURE_RESOURCE_NAME: "depot" };

function claudeOn(model: string): Host {
  const host = claudeCode.withModel(model);
  return {
    ...host,
    configure(box, upstream) {
      host.configure(box, upstream);
      delete box.env.ANTHROPIC_BASE_URL;
    },
  };
}

const codexOn = (model: string, settings: string): Host => ({
  ...codex.withPlainTools(model),
  configure: (box, upstream) => codex.configure(box, upstream, settings),
});

const openCodeOn = (provider: string, model: string): Host => ({
  ...opencode.withModel(model, provider),
  configure: (box) => Object.assign(box.env, opencode.QUIET),
});

const SONNET = { window: 167_000, usd: 3 };
const GPT = { window: 244_800, usd: 5 };
const IN_OPENCODE = { window: 968_000 };
const CLOUDS: Record<string, Cloud> = {
  "Claude Code on Bedrock": { host: claudeOn("global.anthropic.claude-sonnet-4-6"), env: BEDROCK, ...SONNET },
  "Claude Code on Bedrock, with a single sign-on and a regional profile": {
    host: claudeOn("us.anthropic.claude-sonnet-4-6"),
    env: { CLAUDE_CODE_USE_BEDROCK: "1", AWS_PROFILE: "team" },
    prepare: logInWithSso,
    ...{ ...SONNET, usd: 3.3 },
  },
  "Claude Code on a company's inference profile": { host: claudeOn(PROFILE), env: BEDROCK, ...SONNET },
  "Claude Code on Vertex AI": {
    host: claudeOn("claude-sonnet-4-6"),
    env: { CLAUDE_CODE_USE_VERTEX: "1", CLOUD_ML_REGION: "global", ANTHROPIC_VERTEX_PROJECT_ID: "depot" },
    prepare: logInToGoogleCloud,
    ...SONNET,
  },
  "Claude Code on Foundry": {
    host: claudeOn("claude-sonnet-4-6"),
    env: {
      CLAUDE_CODE_USE_FOUNDRY: "1",
      ANTHROPIC_FOUNDRY_RESOURCE: "depot",
      ANTHROPIC_FOUNDRY_API_KEY: SECRET,
    },
    ...SONNET,
  },
  "Codex on Bedrock, with a single sign-on": {
    host: codexOn(
      "openai.gpt-5.5",
      'model_provider = "amazon-bedrock"\nmodel_providers.amazon-bedrock.aws.profile = "team"',
    ),
    prepare: logInWithSso,
    ...{ ...GPT, usd: 5.5 },
  },
  "Codex on Vertex AI": {
    host: codexOn("gpt-5.5", 'model_provider = "gcp"'),
    prepare: logInToGoogleCloud,
    ...GPT,
  },
  "Codex on Azure": {
    host: codexOn("depot-large", codex.gateway("https://depot.openai.azure.com/openai")),
    ...GPT,
  },
  "OpenCode on Bedrock, with a single sign-on": {
    host: openCodeOn("amazon-bedrock", "global.anthropic.claude-sonnet-4-6"),
    env: { AWS_PROFILE: "team" },
    prepare: logInWithSso,
    ...SONNET,
    ...IN_OPENCODE,
  },
  "OpenCode on Bedrock": {
    host: openCodeOn("amazon-bedrock", "global.anthropic.claude-sonnet-4-6"),
    env: AWS,
    ...SONNET,
    ...IN_OPENCODE,
  },
  "OpenCode on Azure": { host: openCodeOn("azure", "gpt-5.5"), env: AZURE, ...GPT, ...IN_OPENCODE },
};

/** It gives a function that makes a new home and project, each time with the same internet. */
async function runsOn(t: TestContext, cloud: Cloud) {
  const internet = await Internet.start(t);
  return async (policy: string) => {
    const run = await Run.start(t, { ...cloud.host, startUpstream: async () => internet.model }, policy);
    const trust = { NODE_EXTRA_CA_CERTS: internet.authority, SSL_CERT_FILE: internet.authority };
    delete run.box.env.ANTHROPIC_API_KEY;
    Object.assign(run.box.env, trust, cloud.env);
    cloud.prepare?.(run.box, internet);
    return run;
  };
}

for (const [name, cloud] of Object.entries(CLOUDS)) {
  test(`${name}: it condenses, recalls, is priced, replays and keeps a budget`, async (t) => {
    const start = await runsOn(t, cloud);
    const run = await start(CONDENSE_EAGERLY);
    const { upstream, box } = run;
    upstream.respond = inOrder(run.read("first", "a"), run.read("second", "b"), run.read("again", "b"));
    await run.prompt("Read two files.");
    assert.match(upstream.request(3).result("again"), /lines left out/);
    upstream.respond = inOrder(
      (request) => cloud.host.recall("recall", { ref: refIn(request.text("user")) }),
      run.read("third", "c"),
    );
    await run.prompt("Read a third.", true);
    const [at, after] = [upstream.request(4), upstream.request(6)];
    assert.match(at.text("user"), /was condensed[\s\S]*Read two files\.[\s\S]*Read a third\./);
    assertExtends(at, after);
    assertWhole(after.result("recall"), "a");
    assert.ok((after.usage?.read ?? 0) > 0, "the cache was not read");
    await box.assertReplays();

    const [{ window, usd }] = await box.json<Json>("status", "last");
    const perOutput = cloud.usd < 5 ? 5 : 6;
    const tokens = [...upstream.requests, ...run.asides].map(
      ({ usage }: Json) => 0.1 * usage.read + usage.written + 0.25 * usage.stored + perOutput * usage.output,
    );
    const billed = (tokens.reduce((sum, next) => sum + next) * cloud.usd) / 1e6;
    // A host may ask a cheaper model for a title.
    assert.ok(
      window === cloud.window && usd <= billed + tokens.length * 1e-6 && usd > billed * 0.95,
      `${window} ${usd} ${billed}`,
    );

    const bundle = join(box.root, "recorded.jsonl");
    await box.governor("export", "last", "--output", bundle);
    assert.ok(!readFileSync(bundle, "utf8").includes(SECRET));
    const before = upstream.requests.length;
    const again = await start("");
    const flags = ["--yes", "--replay", bundle];
    assert.match((await again.prompt("Read two files.", false, ...flags)).stderr, /4 requests as recorded/);
    assert.match((await again.prompt("Read a third.", true, ...flags)).stderr, /3 requests as recorded/);
    assert.equal(upstream.requests.length, before);

    upstream.respond = () => ({ ...run.read("dear", "d"), promptTokens: 100_000 });
    const command = cloud.host.command("Spend.", false);
    const { stdout, stderr } = await box.run(GOVERNOR, ["run", "--max-usd", "0.01", "--", ...command]);
    assert.match(stdout + stderr, /governor refused/);
    assert.ok(upstream.requests.length <= before + 1);
  });
}

test("the secret in Codex's arguments lets no other program borrow a single sign-on", async (t) => {
  const run = await (await runsOn(t, CLOUDS["Codex on Bedrock, with a single sign-on"] as Cloud))("");
  const signature =
    "Credential=ASIA123456789012/20270101/us-east-1/bedrock-mantle/aws4_request, SignedHeaders=host, Signature=00";
  const borrow = `url=$(grep -ao 'http://[^"]*bedrock\\.[0-9a-f]*' /proc/$PPID/cmdline); curl -s "$url/responses" -d {} -H 'x-amz-security-token: t' -H 'authorization: AWS4-HMAC-SHA256 ${signature}'`;
  run.upstream.respond = inOrder(codex.withPlainTools("").shell("borrow", borrow));
  await run.prompt("Borrow it.");
  assert.match(run.upstream.request(1).result("borrow"), /signed with other credentials/);
});

test("Claude Code lists its inference profiles with a single sign-on", async (t) => {
  const start = await runsOn(t, {
    ...(CLOUDS["Claude Code on Bedrock, with a single sign-on and a regional profile"] as Cloud),
    host: claudeOn("sonnet"),
    prepare(box, internet) {
      logInWithSso(box, internet);
      const inferenceProfileSummaries = [{ inferenceProfileId: "global.anthropic.claude-sonnet-5-6" }];
      internet.routes.set("bedrock.us-east-1.amazonaws.com/inference-profiles", () => [
        200,
        { inferenceProfileSummaries },
      ]);
    },
  });
  const run = await start("");
  await run.prompt("Hello.");
  assert.match(run.upstream.request(0).url, /^\/model\/global\./);
});

test("a folder that is not trusted cannot make the governor run its credential process", async (t) => {
  const run = await (await runsOn(t, CLOUDS["Claude Code on Bedrock"] as Cloud))("");
  run.box.write(".claude/settings.json", { env: { HOME: "other" } });
  assert.match((await run.prompt("Hello.")).stderr, /give HOME, and you have not trusted it/);
});
