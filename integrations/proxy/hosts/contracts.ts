// The scenarios of the four contracts and of long turns, which every real host goes through under `governor run`.

import assert from "node:assert/strict";
import { test } from "node:test";
import { assertExtends, source } from "../harness.ts";
import { inOrder, type Responder, type Seen } from "../upstream/index.ts";
import { assertWhole, type Host, Run, SUMMARY } from "./host.ts";

const times = (request: Seen, text: string): number =>
  request.text("user", "system", "result").split(text).length - 1;

export function testContracts(host: Host): void {
  test(`${host.name}: the meter knows the window, and the note goes out once`, async (t) => {
    const run = await Run.start(t, host, "[default]\nsteerThreshold = 0.15\ncompactThreshold = 0.9");
    const { upstream } = run;
    upstream.respond = inOrder(
      run.read("a", "a"),
      { ...run.read("b", "b"), promptTokens: 110_000 },
      run.read("c", "c"),
      run.read("d", "d"),
    );
    await run.prompt("Read four.");
    assert.deepEqual(
      upstream.requests.map((request) => times(request, "Write a checkpoint")),
      [0, 0, 1, 1, 1],
    );
    assertExtends(upstream.request(2), upstream.request(4));
    await run.box.assertReplays();
  });

  test(`${host.name}: a turn that is too long is condensed and sent again, and the host goes on`, async (t) => {
    const run = await Run.start(t, host, "[default]\nevict = false");
    const { upstream } = run;
    const names = [..."fghijk"];
    for (const name of names) run.box.write(`${name}.rs`, source(name, 150));
    upstream.respond = inOrder(
      ...names.map((name) => run.read(`file_${name}`, name)),
      { status: 400, text: "prompt is too long" },
      run.read("after", "a"),
    );
    await run.prompt("Read them all.");
    const [refused, again, last] = [upstream.request(6), upstream.request(7), upstream.request(8)];
    assert.ok(again.raw.length < refused.raw.length);
    assert.match(
      again.text("user"),
      /was condensed[\s\S]*Read them all\.[\s\S]*go on from the results above/,
    );
    assertWhole(again.result("file_k"), "k");
    assertExtends(again, last);
    assert.deepEqual([last.dropped, run.asides.filter(host.asksForSummary)], [[], []]);
    await run.box.assertReplays();
  });

  test(`${host.name}: its own compaction borrows a fallback model`, async (t) => {
    const run = await Run.start(t, host, '[default]\ncondense = false\nfallbackModels = ["busy", "spare"]');
    const { upstream } = run;
    const { aside } = upstream;
    const tried: string[] = [];
    upstream.aside = (request) => {
      if (!host.asksForSummary(request)) return aside(request);
      tried.push(request.body.model ?? /models\/([^:]+)/.exec(request.url)?.[1]);
      return tried.at(-1) === "spare" ? { text: SUMMARY } : { status: 429, text: "Slow down." };
    };
    upstream.respond = inOrder(run.read("a", "a"), run.read("b", "b"), run.read("c", "c"));
    await run.prompt("Read three.");
    upstream.respond = inOrder({ ...run.read("d", "d"), promptTokens: host.fullAt }, run.read("after", "a"));
    await run.prompt("Read on.", true);
    assert.deepEqual(tried.slice(1, 3), ["busy", "spare"]);
    assert.match(upstream.request(-1).text("user", "assistant", "system"), /The made-up work so far/);
    assert.ok((await run.kinds()).includes("plan_step"));
    await run.box.assertReplays();
  });

  test(`${host.name}: an edited AGENTS.md and a nested one reach the model once`, async (t) => {
    const run = await Run.start(t, host);
    const { upstream } = run;
    run.box.write("AGENTS.md", "Weigh every parcel in grams.\n");
    run.box.write("api/AGENTS.md", "Never log a gate code.\n");
    run.box.write("api/f.rs", source("f"));
    const editAndRead: Responder = () => {
      run.box.write("AGENTS.md", "Weigh every parcel in ounces.\n");
      return run.read("nested", "api/f");
    };
    upstream.respond = inOrder(run.read("a", "a"), editAndRead, run.read("b", "b"), run.read("c", "c"));
    await run.prompt("Read four.");
    const counts = (text: string) => upstream.requests.map((request) => times(request, text));
    assert.deepEqual(counts("in grams").slice(0, 2), [1, 1]);
    assert.deepEqual(counts("in ounces"), [0, 0, 1, 1, 1]);
    assert.deepEqual(counts("Never log a gate code"), [0, 0, 1, 1, 1]);
    await run.box.assertReplays();
  });
}
