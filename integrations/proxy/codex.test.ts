import assert from "node:assert/strict";
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { type TestContext, test } from "node:test";

import { CONDENSE_EAGERLY, calls, source } from "./harness.ts";
import { CODEX, codeMode, command, configure, script } from "./hosts/codex.ts";
import { testContracts } from "./hosts/contracts.ts";
import { type Host, Run, testCondensing, testHost } from "./hosts/host.ts";
import { testLeaving } from "./hosts/leaving.ts";
import { testTrial } from "./hosts/trial.ts";
import { inOrder } from "./upstream/index.ts";

testHost(codeMode);
testContracts(codeMode);
testCondensing(codeMode);
testLeaving(codeMode, 272_000);
testTrial(codeMode, "exec");

test("Codex with plain tools and its built-in provider: it falls back from WebSockets, and recalls", async (t) => {
  const plain: Host = {
    ...codeMode,
    configure: (box, upstream) => configure(box, upstream, `openai_base_url = "${upstream.url}/v1"`),
    command: command("--model", "gpt-5.5", "-c", "hide_agent_reasoning=true"),
    read: (id, path) => calls(id, "exec_command", { cmd: `cat '${path}'` }),
  };
  const run = await Run.start(t, plain);
  const recall = (ref?: string) => calls("recall", "recall", { ref }, "mcp__governor");
  run.upstream.respond = inOrder(run.read("first", "a"), run.read("again", "a"), (request) =>
    recall(/recall (\w{12})/.exec(request.result("again"))?.[1]),
  );
  const { stderr } = await run.prompt("Read it twice.");
  assert.doesNotMatch(stderr, /Reconnecting/);
  assert.match(run.upstream.request(-1).result("again"), /exited with code 0[\s\S]*lines left out/);
  assert.match(run.upstream.request(-1).result("recall"), /a_value_1 [\s\S]*a_value_80 /);
});

test("Codex: a ChatGPT login passes through, with its compressed requests", async (t) => {
  const login: Host = {
    ...codeMode,
    configure: (box, upstream) => configure(box, upstream, `openai_base_url = "${upstream.url}/codex"`),
  };
  const run = await Run.start(t, login);
  delete run.box.env.CODEX_API_KEY;
  const claims = {
    exp: 4_000_000_000,
    "https://api.openai.com/auth": { chatgpt_plan_type: "pro", chatgpt_account_id: "made-up" },
  };
  const token = `e30.${Buffer.from(JSON.stringify(claims)).toString("base64url")}.dummy`;
  run.box.write(join(run.box.home, ".codex/auth.json"), {
    auth_mode: "chatgpt",
    tokens: { id_token: token, access_token: token, refresh_token: "dummy", account_id: "made-up" },
    last_refresh: new Date().toISOString(),
  });
  run.upstream.respond = inOrder(run.read("first", "a"), run.read("again", "a"));
  await run.prompt("Read it twice.");
  const { headers } = run.upstream.request(0);
  assert.deepEqual(
    [headers.authorization, headers["chatgpt-account-id"], headers["content-encoding"]],
    [`Bearer ${token}`, "made-up", "zstd"],
  );
  assert.match(run.upstream.request(-1).result("again"), /lines left out/);
});

test("Codex: a thread keeps its provider, so it is still listed without the governor", async (t) => {
  const run = await Run.start(t, codeMode);
  await run.prompt("The first prompt.");
  assert.equal((await run.box.run(CODEX, codeMode.command("The second.", true).slice(1))).status, 0);
  assert.match(run.upstream.request(-1).text("user"), /The first prompt[\s\S]*The second/);
  await run.box.governor("import", join(run.box.home, ".codex/sessions"));
  assert.equal((await run.sessions()).length, 1);
});

test("Codex: a recorded session replays from its bundle to the same files", async (t) => {
  const run = await Run.start(t, codeMode);
  run.upstream.respond = inOrder(
    script("copy", 'await tools.exec_command({ cmd: "sort -r a.rs > sorted.rs" })'),
    run.read("check", "sorted"),
  );
  await run.prompt("Sort a.rs.");
  const file = join(run.box.project, "sorted.rs");
  const [recorded, requests] = [readFileSync(file, "utf8"), run.upstream.requests.length];
  await run.box.governor("export", "last", "--output", "../run.jsonl");
  rmSync(file);
  const { stderr } = await run.prompt(
    "Sort a.rs.",
    false,
    "--replay",
    "../run.jsonl",
    "--ignore",
    "Wall time [0-9.]+",
    "--yes",
  );
  assert.match(stderr, /3 requests as recorded\n/);
  assert.deepEqual([readFileSync(file, "utf8"), run.upstream.requests.length], [recorded, requests]);
});

/** Eight prompts with twenty reads of 5,000 tokens each, which would fill Codex's window several times. */
async function longJob(t: TestContext, policy: string) {
  const run = await Run.start(t, codeMode);
  for (let turn = 0; turn < 8; turn++) {
    const names = Array.from({ length: 20 }, (_, file) => `t${turn}f${file}`);
    for (const name of names) run.box.write(`${name}.rs`, source(name, 320));
    run.upstream.respond = inOrder(...names.map((name) => run.read(name, name)));
    await run.prompt(`Read part ${turn}.`, turn > 0, "--policy", policy);
  }
  const [total] = await run.box.json<{ usd: number }>("audit", "last", "--by", "host");
  const [audit] = await run.box.json<{ saved: number; compactions: number }>("audit", "last");
  return { ...(total ?? assert.fail()), ...(audit ?? assert.fail()) };
}

test("Codex: the saving that the audit claims is within five points of the measured one", async (t) => {
  const [governed, ungoverned] = await Promise.all([longJob(t, "default"), longJob(t, "off")]);
  const measured = 1 - governed.usd / ungoverned.usd;
  t.diagnostic(
    `$${governed.usd} against $${ungoverned.usd}: claimed ${governed.saved}, measured ${measured}`,
  );
  assert.ok(ungoverned.compactions > 0 && measured > 0.1);
  assert.ok(Math.abs(governed.saved - measured) <= 0.05);
});

test("Codex does not compact early for reasoning that has left", async (t) => {
  const limited = { ...codeMode, command: command("-c", "model_auto_compact_token_limit=60000") };
  const run = await Run.start(t, limited, CONDENSE_EAGERLY);
  for (let turn = 0; turn < 4; turn++) {
    const reads = [..."ab"].map((name) => ({ ...run.read(`${name}${turn}`, name), reasoningBytes: 60_000 }));
    run.upstream.respond = inOrder(...reads.map((read) => ({ ...read, promptTokens: 12_000 })), {
      text: "Read.",
      promptTokens: 12_000,
    });
    await run.prompt(`Read part ${turn}.`, turn > 0);
  }
  assert.deepEqual(run.asides.filter(codeMode.asksForSummary), []);
});
