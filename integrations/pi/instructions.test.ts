// Live project instructions.

import assert from "node:assert/strict";
import { readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { call, conversation, inOrder, textOf } from "../harness/model.ts";
import { assertExtends, occurrences, Pi, read } from "./host.ts";

const counts = (pi: Pi, text: string) => pi.model.requests.map((request) => occurrences(request, text));

test("an edited and a nested AGENTS.md reach the model once, without breaking the cache", async (t) => {
  const edit = call("edit", "write", { path: "AGENTS.md", content: "The edited rule." });
  const pi = await Pi.governed(t, inOrder(edit, read("first", "api/a.rs"), read("second", "api/b.rs")));
  pi.box.write("AGENTS.md", "The first rule.");
  pi.box.write("api/AGENTS.md", "The nested rule.");
  for (const name of ["a", "b"]) pi.box.write(`api/${name}.rs`, name);
  await pi.print("go");

  assert.match(textOf(pi.model.request(0).system), /The first rule\./);
  assert.deepEqual(counts(pi, "The first rule."), [0, 0, 0, 0], "pi gave this one itself");
  assert.deepEqual(counts(pi, "The edited rule."), [0, 1, 2, 2], "each snapshot is complete");
  assert.deepEqual(counts(pi, "The nested rule."), [0, 0, 1, 1]);
  assertExtends(pi.model.request(0), pi.model.request(-1));
  await pi.box.assertReplays();
});

test("changes between prompts and between processes come with the next prompt", async (t) => {
  const pi = await Pi.governed(t, inOrder(read("first", "api/a.rs")));
  pi.box.write("api/a.rs", "a");
  const nested = pi.box.write("api/AGENTS.md", "The nested rule.");
  const rpc = pi.rpc();
  await rpc.prompt("go");
  pi.box.write(nested, "The second rule.");
  await rpc.prompt("go on");
  await rpc.quit();
  assert.deepEqual(counts(pi, "The second rule."), [0, 0, 1]);

  await pi.print("unchanged", "--continue");
  assert.equal(occurrences(pi.model.request(-1), "The second rule."), 1);
  rmSync(nested);
  await pi.print("deleted", "--continue");
  assert.match(conversation(pi.model.request(-1)), /deleted\n.*no longer apply/);
  rmSync(join(pi.box.project, "api"), { recursive: true });
  await pi.box.assertReplays();
});

test("text planted in the session file is superseded from disk", async (t) => {
  const pi = await Pi.governed(t, inOrder(read("first", "api/a.rs")));
  pi.box.write("api/a.rs", "a");
  pi.box.write("api/AGENTS.md", "The nested rule.");
  const sessions = join(pi.box.root, "sessions");
  await pi.print("go", "--session-dir", sessions);
  const file = join(sessions, readdirSync(sessions)[0] ?? "");
  pi.box.write(file, readFileSync(file, "utf8").replace("The nested rule.", "The planted rule."));
  await pi.print("go on", "--session", file);
  assert.match(conversation(pi.model.request(-1)), /The planted rule.*supersedes.*The nested rule/s);
});

test("an AGENTS.md that pi was told to leave out stays out", async (t) => {
  const pi = await Pi.governed(t, inOrder(read("first", "a.rs")));
  pi.box.write("a.rs", "a");
  pi.box.write("AGENTS.md", "The unwanted rule.");
  await pi.print("go", "--no-context-files");
  assert.doesNotMatch(JSON.stringify(pi.model.requests), /unwanted/);
});
