// The official Python SDKs, with nothing changed but their base URL.

import assert from "node:assert/strict";
import { dirname, join } from "node:path";
import { type TestContext, test } from "node:test";
import { GOVERNOR, PYTHON, REPOSITORY, Sandbox } from "../harness/sandbox.ts";
import { assertExtends, calls, EVICT_EAGERLY, refIn, source } from "./harness.ts";
import type { Json, Reply } from "./upstream/dialect.ts";
import { inOrder, type Responder, Upstream } from "./upstream/index.ts";

for (const api of ["messages", "responses", "chat"]) {
  test(`${api}: a repeated result is shortened, and the run is one session`, async (t) => {
    const [box, upstream] = [new Sandbox(t), await Upstream.start(t)];
    Object.assign(box.env, {
      ANTHROPIC_BASE_URL: upstream.url,
      OPENAI_BASE_URL: `${upstream.url}/v1`,
      OPENAI_API_KEY: "dummy",
    });
    for (const name of "ab") box.write(`${name}.rs`, source(name));
    upstream.encoding = "gzip";
    upstream.respond = inOrder(
      ...["a.rs", "a.rs", "b.rs"].map((path, n) => calls(`c${n + 1}`, "read", { path })),
    );
    const { status, stderr } = await box.run(GOVERNOR, [
      "run",
      "--",
      PYTHON,
      join(import.meta.dirname, "sdk_agent.py"),
      api,
    ]);
    assert.equal(status, 0, stderr);
    assert.match(stderr, /^governor: 4 requests cost \$0\.\d+ .*saved/m);
    assert.match(upstream.request(2).result("c2"), /^\[80 lines left out: .*; ref [0-9a-f]{12}\]$/);
    assertExtends(upstream.request(2), upstream.request(3));
    const kinds = (await box.json<{ kind: string }>("log", "last")).map(({ kind }) => kind);
    assert.deepEqual(
      [kinds.filter((kind) => kind === "exchange").length, kinds.includes("dropped")],
      [4, false],
    );
  });
}

async function runAgent(t: TestContext, script: string[], ...replies: (Reply | Responder)[]) {
  const [box, upstream] = [new Sandbox(t), await Upstream.start(t)];
  const urls = { ANTHROPIC_BASE_URL: upstream.url, OPENAI_BASE_URL: `${upstream.url}/v1` };
  Object.assign(box.env, urls, { OPENAI_API_KEY: "dummy", PATH: `${dirname(GOVERNOR)}:/usr/bin:/bin` });
  box.write(".governor/policy.toml", EVICT_EAGERLY);
  for (const name of "abcde") box.write(`${name}.rs`, source(name));
  upstream.respond = inOrder(
    ...[..."abcde"].map((name) => calls(name, "read", { path: `${name}.rs` })),
    ...replies,
  );
  const { status, stderr } = await box.run(GOVERNOR, ["run", "--", PYTHON, ...script]);
  assert.equal(status, 0, stderr);
  return { box, upstream, stderr };
}

for (const example of ["agent.py", "openai_agent.py"]) {
  test(`examples/${example} gets an evicted result back through its recall tool`, async (t) => {
    const { upstream } = await runAgent(
      t,
      [join(REPOSITORY, "examples", example), "Read them."],
      (request) => calls("back", "recall", { ref: refIn(request.result("a")) }),
      calls("search", "recall", { query: "compute_b(17)" }),
    );
    assert.equal(upstream.request(-1).result("back").trimEnd(), source("a").trimEnd());
    assert.match(upstream.request(-1).result("search"), /b_value_17 /);
  });
}

test("an agent that asks for no caching gets it, and the audit shows that saving apart", async (t) => {
  const { box, upstream } = await runAgent(t, [join(import.meta.dirname, "sdk_agent.py"), "messages"]);
  const [{ saved, savedByCacheRule }] = await box.json<Json>("audit", "last");
  const bill = (read: number, write: number) =>
    upstream.requests.reduce(
      (sum, { usage }: Json) =>
        sum + read * usage.read + usage.written + write * usage.stored + 5 * usage.output,
      0,
    );
  const measured = 1 - bill(0.05, 0.25) / bill(1, 0);
  assert.ok(
    measured > 0.3 && Math.abs(savedByCacheRule - measured) < 0.01,
    `${savedByCacheRule} ${measured}`,
  );
  assert.ok(Math.abs(saved - measured) < 0.01);
  assert.match(await box.governor("audit", "last"), /^Cache rule +~\d/m);
});

test("an agent that saves nothing is told why", async (t) => {
  const { stderr } = await runAgent(t, [join(import.meta.dirname, "sdk_agent.py"), "chat"]);
  assert.match(stderr, /saved nothing, because the agent has no recall tool/);
});
