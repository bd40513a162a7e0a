// Resumes, forks and branches: a pointer must hold in the context that the model has now.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { inOrder, resultOf } from "../harness/model.ts";
import { Pi, type Rpc, read, refIn, source } from "./host.ts";

const [A, B] = [source("a", 100), source("b", 100)];

interface Session {
  id: string;
  parent: string | null;
  requests: number;
  toolResults: number;
  usage: { output: number };
}

/** A session whose first prompt read a.rs, and whose second read b.rs. */
async function twoPrompts(t: TestContext, extension?: string): Promise<[Pi, Rpc, string]> {
  const pi = await Pi.governed(t, inOrder(read("a", "a.rs"), { text: "." }, read("b", "b.rs")));
  pi.box.write("a.rs", A);
  pi.box.write("b.rs", B);
  const rpc = pi.rpc(...(extension ? ["-e", pi.box.write("extra.ts", extension)] : []));
  await rpc.prompt("first");
  await rpc.prompt("second");
  const { messages } = await rpc.send<{ messages: { entryId: string }[] }>("get_fork_messages");
  return [pi, rpc, messages[1]?.entryId ?? ""];
}

/** Reads both files again, and says of each whether it came whole. */
async function readsWhole(pi: Pi, prompt: () => Promise<unknown>): Promise<boolean[]> {
  const [a, b] = ["a", "b"].map((name) => `${name}${pi.model.requests.length}`) as [string, string];
  pi.model.respond = inOrder(read(a, "a.rs"), read(b, "b.rs"));
  await prompt();
  return [resultOf(pi.model.request(-1), a) === A, resultOf(pi.model.request(-1), b) === B];
}

test("a resume continues the session, and importing its transcript counts nothing twice", async (t) => {
  const [pi, rpc] = await twoPrompts(t);
  const { sessionId } = await rpc.send<{ sessionId: string }>("get_state");
  await rpc.quit();
  assert.deepEqual(await readsWhole(pi, () => pi.print("third", "--continue")), [false, false]);

  assert.match(await pi.box.governor("import", join(pi.box.home, ".pi/agent/sessions")), /governed live/);
  const sessions = await pi.box.json<Session>("sessions");
  const figures = sessions.map(({ id, requests, toolResults, usage }) => [
    id,
    requests,
    toolResults,
    usage.output,
  ]);
  assert.deepEqual(figures, [[sessionId, 7, 4, 7 * 20]]);
  await pi.box.assertReplays();
});

for (const imported of [false, true]) {
  test(`a session from before the install is taken up${imported ? " where its import ended" : ""}`, async (t) => {
    const pi = await Pi.bare(t, inOrder(read("a", "a.rs"), read("again", "a.rs")));
    pi.box.write("a.rs", A);
    pi.box.write("b.rs", B);
    await pi.print("first");
    if (imported) await pi.box.governor("import", join(pi.box.home, ".pi/agent/sessions"));
    await pi.install();

    assert.deepEqual(await readsWhole(pi, () => pi.print("second", "--continue")), [false, true]);
    assert.equal(resultOf(pi.model.request(-1), "again"), A);
    const [session] = await pi.box.json<Session>("sessions");
    assert.deepEqual([session?.toolResults, session?.usage.output], [4, 6 * 20]);
    await pi.box.assertReplays();
  });
}

test("a fork is a linked session that has only what it inherits", async (t) => {
  const [pi, rpc, second] = await twoPrompts(t);
  await rpc.send("fork", { entryId: second });
  assert.deepEqual(await readsWhole(pi, () => rpc.prompt("instead")), [false, true]);
  await rpc.send("new_session");
  assert.deepEqual(await readsWhole(pi, () => rpc.prompt("afresh")), [true, true]);
  await rpc.quit();

  const [original, fork, fresh] = await pi.box.json<Session>("sessions");
  assert.deepEqual([fork?.parent, fork?.usage.output, fresh?.parent], [original?.id, 3 * 20, null]);
  await pi.box.assertReplays();
});

test("tree navigation leaves a branch, and can come back to it", async (t) => {
  const go = `export default (pi) => pi.registerCommand("go", { handler: (id, ctx) => ctx.navigateTree(id) });`;
  const [pi, rpc, second] = await twoPrompts(t, go);
  const { leafId } = await rpc.send<{ leafId: string }>("get_entries");
  await rpc.send("prompt", { message: `/go ${second}` });
  assert.deepEqual(await readsWhole(pi, () => rpc.prompt("instead")), [false, true]);
  await rpc.send("prompt", { message: `/go ${leafId}` });
  assert.deepEqual(await readsWhole(pi, () => rpc.prompt("back")), [false, false]);
  await rpc.quit();

  const [session] = await pi.box.json<Session>("sessions");
  assert.deepEqual([session?.toolResults, session?.usage.output], [6, 10 * 20]);
  await pi.box.assertReplays();
});

test("a result that another extension edits is no longer a pointer's target", async (t) => {
  const redact = `export default (pi) => pi.on("turn_end", ({ entries, toolResults, toolResultEntryIds: [targetId] }) =>
    toolResults[0]?.toolCallId === "b"
      ? { entries: [...entries, { type: "context_edit", targetId, replacement: { content: "redacted" } }] }
      : undefined);`;
  const [pi, rpc] = await twoPrompts(t, redact);
  assert.deepEqual(await readsWhole(pi, () => rpc.prompt("third")), [false, true]);
  await rpc.quit();
  assert.ok(refIn(resultOf(pi.model.request(-1), "a4")));
  await pi.box.assertReplays();
});

test("the journal that the installation names is the one that pi writes", async (t) => {
  const pi = await Pi.bare(t, inOrder());
  const journal = join(pi.box.root, 'a "chosen" journal.db');
  await pi.install("--journal", journal);
  await pi.print("go");
  assert.equal(existsSync(pi.box.journal), false);
  assert.equal((await pi.box.json("sessions", "--journal", journal)).length, 1);
});
