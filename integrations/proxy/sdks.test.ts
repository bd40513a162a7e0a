// The official Python SDKs, with nothing changed but their base URL.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { GOVERNOR, PYTHON, Sandbox } from "../harness/sandbox.ts";
import { assertExtends, calls, source } from "./harness.ts";
import { inOrder, Upstream } from "./upstream/index.ts";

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
