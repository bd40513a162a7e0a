// `governor trial` with a real host.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { GOVERNOR } from "../../harness/sandbox.ts";
import { source } from "../harness.ts";
import { type Host, Run } from "./host.ts";

/** `tool` is the host's name for its shell. */
export function testTrial(host: Host, tool: string): void {
  test(`${host.name}: a trial shows that a bad policy makes the job fail`, async (t) => {
    const { box, upstream } = await Run.start(t, host);
    box.write("long.rs", source("long", 200));
    box.write("bad.toml", `[default]\ntoolBudgets = { ${tool} = 100 }`);
    // The model copies one line from the middle of a file, if it can see that line, and never recalls.
    upstream.respond = (request) => {
      const results = request.blocks.filter(({ kind }) => kind === "result");
      if (results.length === 0) return host.shell("read", "cat long.rs");
      const line = /long_value_100 /.exec(results[0]?.text ?? "")?.[0] ?? "nothing";
      return results.length === 1 ? host.shell("write", `echo ${line} > answer`) : { text: "Done." };
    };
    const flags = ["--runs", "4", "--check", "grep -q value_100 answer", "--policy", "bad.toml"];
    const { status, stdout, stderr } = await box.run(GOVERNOR, [
      "trial",
      ...flags,
      "--",
      ...host.command("Copy it.", false),
    ]);
    assert.equal(status, 0, stderr);
    assert.deepEqual(upstream.refusals, []);
    assert.match(stdout, /^off +4 of 4 [\s\S]*^bad.toml +0 of 4 [\s\S]*passed +-100.0 points .*: lower/m);
    assert.equal(existsSync(join(box.project, "answer")), false);

    const firstRequests = upstream.requests.filter((request) => !request.text("result"));
    assert.deepEqual(
      firstRequests.map(({ usage }) => usage?.read),
      Array(8).fill(0),
    );
    const failed = /`governor log (\S+)`/.exec(stdout)?.[1] ?? assert.fail(stdout);
    assert.match(await box.governor("log", failed), /clamp/);
    await box.assertReplays();
  });
}
