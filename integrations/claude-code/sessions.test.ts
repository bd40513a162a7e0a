import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { call, conversation, inOrder, resultOf } from "../harness/model.ts";
import { bash, ClaudeCode, source } from "./host.ts";

interface Session {
  id: string;
  parent: string | null;
  requests: number;
  toolResults: number;
  usage: { input: number; output: number };
}

const WHOLE = /^80\tlet a_80 /m;

test("the steer note comes once, before the host compacts, and no pointer outlives the compaction", async (t) => {
  const claude = await ClaudeCode.governed(t);
  const file_path = claude.box.write("a.rs", source("a", 80));
  const at = (input: number) => ({ ...bash(`at${input}`, "true"), usage: { input } });
  claude.model.respond = inOrder(
    call("before", "Read", { file_path }),
    ...[140_000, 152_000, 160_000, 170_000].map(at),
    { text: "<summary>The work so far.</summary>" },
    call("after", "Read", { file_path }),
  );
  await claude.print("go", "--model", "claude-sonnet-4-6");

  const notes = claude.model.requests.map((request) => conversation(request).split("[governor]").length - 1);
  assert.deepEqual(notes.slice(0, 5), [0, 0, 0, 1, 1]);
  const last = claude.model.request(-1);
  assert.match(conversation(last), /The work so far/);
  assert.doesNotMatch(conversation(last), /\[governor\]/);
  assert.match(resultOf(last, "after"), WHOLE);

  const kinds = (await claude.box.json("log", "last")).map(({ kind }) => kind);
  assert.equal(kinds.filter((kind) => kind === "compacted").length, 1);
  await claude.box.assertReplays();
});

test("a sub-agent has its own context, and the journal agrees with the transcripts", async (t) => {
  const claude = await ClaudeCode.governed(t);
  const file_path = claude.box.write("a.rs", source("a", 80));
  const parallel = ["b", "c", "d"].map((name) => ({
    id: name,
    name: "Read",
    input: { file_path: claude.box.write(`${name}.rs`, source(name, 5)) },
  }));
  claude.model.respond = inOrder(
    { text: "Reading.", calls: parallel },
    call("parent", "Read", { file_path }),
    call("agent", "Agent", { description: "Look", prompt: "Look.", run_in_background: false }),
    call("child", "Read", { file_path }),
    call("child-again", "Read", { file_path }),
  );
  await claude.print("go");
  assert.match(resultOf(claude.model.request(5), "child"), WHOLE);
  assert.match(resultOf(claude.model.request(5), "child-again"), /unchanged/);

  const sessions = async (...flags: string[]) =>
    (await claude.box.json<Session>("sessions", ...flags))
      .map(({ id, parent, requests, toolResults, usage }) => ({ id, parent, requests, toolResults, usage }))
      .sort((a, b) => a.id.length - b.id.length);
  const live = await sessions();
  assert.deepEqual(
    live.map(({ parent, requests, toolResults }) => [parent, requests, toolResults]),
    [
      [null, 4, 5],
      [live[0]?.id, 3, 2],
    ],
  );
  const transcripts = join(claude.box.home, ".claude/projects");
  await claude.box.governor("import", transcripts, "--journal", "other.db");
  assert.deepEqual(await sessions("--journal", "other.db"), live);
  await claude.box.governor("import", transcripts);
  assert.deepEqual(await sessions(), live, "a live session is not counted again");
  await claude.box.assertReplays();
});

test("a resumed session keeps what it saw, until it is rewound or compacted", async (t) => {
  const claude = await ClaudeCode.governed(t);
  const file_path = claude.box.write("a.rs", source("a", 80));
  const read = async (id: string, ...flags: string[]) => {
    claude.model.respond = inOrder(call(id, "Read", { file_path }));
    await claude.print(`Read it as ${id}.`, ...flags);
    return resultOf(claude.model.request(-1), id);
  };
  const greeting = (await claude.print("Hello.")).find(({ type }) => type === "assistant");

  assert.match(await read("first", "--continue"), WHOLE);
  assert.match(await read("resumed", "--continue"), /unchanged/);
  const back = ["--resume", String(greeting?.session_id), "--resume-session-at", String(greeting?.uuid)];
  assert.match(await read("rewound", ...back), WHOLE);
  assert.doesNotMatch(await claude.box.governor("context", "last"), /as first|as resumed/);
  await claude.print("/compact", "--continue");
  assert.match(await read("compacted", "--continue"), WHOLE);
  await claude.box.assertReplays();
});

test("a fork does not count its parent's usage again", async (t) => {
  const claude = await ClaudeCode.governed(t);
  claude.model.respond = inOrder(
    { text: "One.", usage: { input: 1000 } },
    { text: "Two.", usage: { input: 2000 } },
  );
  await claude.print("One?");
  await claude.print("Two?", "--continue", "--fork-session");

  const inputs = async (...flags: string[]) =>
    (await claude.box.json<Session>("sessions", ...flags)).map(({ usage }) => usage.input).sort();
  assert.deepEqual(await inputs(), [1000, 2000]);
  await claude.box.governor("import", join(claude.box.home, ".claude/projects"), "--journal", "other.db");
  assert.deepEqual(await inputs("--journal", "other.db"), [1000, 2000]);
});
