// Between turns, the older part of the conversation becomes an outline.

import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { blocks, call, conversation, inOrder, type Request, resultOf, textOf } from "../harness/model.ts";
import { assertExtends, occurrences, Pi, type Rpc, read, source } from "./host.ts";

const OUTLINE = "was condensed into this outline";
const NAMES = ["a", "b", "c", "d"];
/** It keeps and quotes nothing, and takes any saving to be worth a rewrite of the cache. */
const EAGER = `[default]
evict = false
condensing = { keepTokens = 0, keepFileTokens = 0, excerptTokens = 0, horizon = 500, maxLoss = 1 }`;

const thoughts = (request: Request) => blocks(request).filter(({ type }) => type === "thinking").length;

/** A session whose first turn has read four large files, and has seen its instructions edited twice. */
async function afterLongTurn(t: TestContext): Promise<[Pi, Rpc]> {
  const reads = NAMES.map((name) => ({ ...read(name, `${name}.rs`), thinking: `Look at ${name}.` }));
  const edits = ["second", "third"].map((id) =>
    call(id, "write", { path: "AGENTS.md", content: `The ${id} rule.` }),
  );
  const script = inOrder(...reads, ...edits, { text: "All four are read.", thinking: "That is all." });
  const pi = await Pi.governed(t, script, { policy: EAGER });
  pi.box.write("AGENTS.md", "The first rule.");
  for (const name of NAMES) pi.box.write(`${name}.rs`, source(name, 500));
  const rpc = pi.rpc();
  await rpc.prompt("Read the four files.");
  return [pi, rpc];
}

test("the outline stands for the old turn, and what left can be recalled and searched", async (t) => {
  const [pi, rpc] = await afterLongTurn(t);
  const before = pi.model.request(-1);
  const recall = (request: Request) =>
    call("back", "recall", { ref: /\bb\.rs \[(\w{12})/.exec(conversation(request))?.[1] });
  pi.model.respond = inOrder(
    { ...call("search", "recall", { query: "c_value_499" }), thinking: "Search." },
    recall,
  );
  await rpc.prompt("Now find the bug.");
  await rpc.quit();

  const [condensed, last] = [pi.model.request(-3), pi.model.request(-1)];
  assert.match(textOf(condensed.messages[0]?.content), new RegExp(`${OUTLINE}.*Read the four files\\.`, "s"));
  assert.match(conversation(condensed), /All four are read\.\nNow find the bug\.$/);
  assert.equal(occurrences(condensed, "compute_"), 0);
  assert.deepEqual([before, condensed, last].map(thoughts), [4, 0, 1]);
  assert.deepEqual(condensed.system, before.system);
  assertExtends(condensed, last);
  assert.match(resultOf(last, "search"), /499.*let c_value_499 = /);
  assert.equal(resultOf(last, "back"), source("b", 500));
  assert.deepEqual(await pi.events("effects_failed,rewind,compacted"), []);
  await pi.box.assertReplays();
});

test("superseded instructions leave when the cache is rewritten anyway", async (t) => {
  const [pi, rpc] = await afterLongTurn(t);
  const rules = () => ["second", "third"].map((id) => occurrences(pi.model.request(-1), `\nThe ${id} rule.`));
  assert.deepEqual(rules(), [1, 1]);
  for (const prompt of ["Go on.", "And on."]) {
    await rpc.prompt(prompt);
    assert.deepEqual(rules(), [0, 1]);
  }
  await rpc.quit();
  assertExtends(pi.model.request(-2), pi.model.request(-1));
  await pi.box.assertReplays();
});

test("the outline holds on a resume, also while the governor is missing", async (t) => {
  const [pi, rpc] = await afterLongTurn(t);
  await rpc.prompt("Go on.");
  await rpc.quit();
  const [outline] = pi.model.request(-1).messages;
  assert.match(textOf(outline?.content), new RegExp(OUTLINE));

  await pi.print("Resumed.", "--continue");
  assert.deepEqual(pi.model.request(-1).messages[0], outline);
  await pi.installWith("/nowhere/governor");
  assert.match((await pi.print("Alone.", "--continue")).stderr, /carrying on without it/);
  assertExtends(pi.model.request(-2), pi.model.request(-1));
  assert.equal((await pi.events("condensed")).length, 1);
});

test("no pointer names a result that the outline hides, in the session or in a fork of it", async (t) => {
  const [pi, rpc] = await afterLongTurn(t);
  pi.model.respond = inOrder(read("again", "a.rs"));
  await rpc.prompt("Go on.");
  assert.equal(resultOf(pi.model.request(-1), "again"), source("a", 500));
  await rpc.prompt("And on.");
  const { messages } = await rpc.send<{ messages: { entryId: string }[] }>("get_fork_messages");
  await rpc.send("fork", { entryId: messages.at(-1)?.entryId });
  pi.model.respond = inOrder(read("forked", "b.rs"));
  await rpc.prompt("Instead.");
  await rpc.quit();

  assert.equal(occurrences(pi.model.request(-1), source("b", 500)), 1);
  await pi.box.assertReplays();
});
