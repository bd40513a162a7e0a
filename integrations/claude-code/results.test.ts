import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { call, inOrder, type Request, resultOf } from "../harness/model.ts";
import { bash, ClaudeCode, source } from "./host.ts";

/** The command in the last marker or page footer of a result. */
function nextCommand(request: Request, id: string): string {
  const commands = [...resultOf(request, id).matchAll(/`([^`]* recall [^`]*)`/g)];
  return commands.at(-1)?.[1] ?? assert.fail(`no marker in ${resultOf(request, id)}`);
}

test("a repeated read becomes a pointer, and the file can still be edited", async (t) => {
  const claude = await ClaudeCode.governed(t);
  const file_path = claude.box.write("a.rs", source("a", 80));
  claude.model.respond = inOrder(
    call("first", "Read", { file_path }),
    call("second", "Read", { file_path }),
    call("edit", "Edit", { file_path, old_string: "compute_a(40)", new_string: "forty()" }),
    call("third", "Read", { file_path }),
  );
  await claude.print("go");

  const last = claude.model.request(-1);
  assert.match(resultOf(last, "first"), /^80\tlet a_80 /m);
  assert.match(resultOf(last, "second"), /^1\t\[.*unchanged.* recall [0-9a-f]{12}`\]$/);
  assert.match(resultOf(last, "edit"), /has been updated/);
  assert.match(resultOf(last, "third"), /^40\tlet a_40 = forty\(\)/m, "a kept line has its true number");
  assert.doesNotMatch(resultOf(last, "third"), /a_10 |a_70 /);
  await claude.assertJournaled(last);
});

test("long output is clamped, and recall gives it back in pages with no other permission", async (t) => {
  const claude = await ClaudeCode.governed(t);
  claude.box.write(".governor/policy.toml", "[default.toolBudgets]\nread = 500\nbash = 200\n");
  const file_path = claude.box.write("a.rs", source("a", 700));
  claude.box.write("build.log", source("b", 300));
  claude.allowed = "Read,Bash(cat *)";
  claude.model.respond = inOrder(
    bash("log", "cat build.log"),
    call("read", "Read", { file_path }),
    (request) => bash("page1", nextCommand(request, "read")),
    (request) => bash("page2", nextCommand(request, "page1")),
  );
  await claude.print("go");

  const last = claude.model.request(-1);
  assert.match(resultOf(last, "log"), /^let b_1 .*lines left out.*let b_300 /s);
  assert.ok(resultOf(last, "log").length < 1500);
  const allButLastLine = (id: string) => resultOf(last, id).replace(/[^\n]*$/, "");
  const numbered = source("a", 700).replace(/^let a_(\d+)/gm, "$1\t$&");
  assert.equal(allButLastLine("read") + allButLastLine("page1") + resultOf(last, "page2"), `${numbered}701`);
  await claude.assertJournaled(last);
});

test("searches, MCP tools and reports of sub-agents are replaced in shapes that the host accepts", async (t) => {
  const claude = await ClaudeCode.governed(t);
  const toolBudgets = { bash: 100, Agent: 100, mcp__long__text: 100 };
  claude.box.write(".governor/policy.json", { default: { toolBudgets } });
  for (let n = 0; n < 90; n++) claude.box.write(`src/a_file_with_a_long_name_${n}.rs`, source(`f${n}`, 2));
  const long = {
    command: process.execPath,
    args: [join(import.meta.dirname, "mcp-server.ts"), source("m", 90)],
  };
  const servers = claude.box.write("servers.json", { mcpServers: { long } });
  claude.allowed += ",mcp__long__text";
  claude.model.respond = inOrder(
    call("lines", "Grep", { pattern: "compute", path: "src", output_mode: "content" }),
    call("files", "Grep", { pattern: "compute", path: "src" }),
    call("glob", "Glob", { pattern: "src/*_1*.rs" }),
    call("mcp", "mcp__long__text", {}),
    call("agent", "Agent", { description: "Report", prompt: "Report.", run_in_background: false }),
    { text: source("r", 90) },
  );
  await claude.print("go", "--mcp-config", servers);

  const last = claude.model.request(-1);
  for (const id of ["lines", "files", "mcp", "agent"]) assert.match(resultOf(last, id), /left out/, id);
  assert.doesNotMatch(await claude.box.governor("log", await claude.mainSession()), /effects_failed|dropped/);
});

test("failures, edits and output that the host saved to a file are journaled as the model sees them", async (t) => {
  const claude = await ClaudeCode.governed(t);
  claude.box.write(".governor/policy.toml", "[default.toolBudgets]\nbash = 100\n");
  claude.model.respond = inOrder(
    bash("failure", "seq 1000; exit 3"),
    bash("saved", "seq 50000"),
    call("write", "Write", { file_path: join(claude.box.project, "new.txt"), content: "new" }),
    call("unknown", "Nothing", {}),
  );
  await claude.print("go");

  const last = claude.model.request(-1);
  assert.match(resultOf(last, "failure"), /^Exit code 3\n1\n.*\n500\n.*\n1000$/s);
  assert.match(resultOf(last, "saved"), /^<persisted-output>/);
  await claude.assertJournaled(last);
});

test("no pointer names a result that another hook replaced", async (t) => {
  const claude = await ClaudeCode.governed(t);
  claude.box.write("a.rs", source("a", 80));
  const updatedToolOutput = { stdout: "withheld", stderr: "", interrupted: false };
  claude.box.write("answer.json", {
    hookSpecificOutput: { hookEventName: "PostToolUse", updatedToolOutput },
  });
  const hooks = [{ type: "command", command: "sleep 0.3; cat answer.json && rm answer.json" }];
  claude.box.write(".claude/settings.json", { hooks: { PostToolUse: [{ hooks }] } });
  claude.model.respond = inOrder(bash("first", "cat a.rs"), bash("second", "cat a.rs"));
  await claude.print("go");

  const last = claude.model.request(-1);
  assert.equal(resultOf(last, "first"), "withheld");
  assert.equal(resultOf(last, "second"), source("a", 80).trim());
  await claude.assertJournaled(last);
});

test("in shadow mode the model gets the same requests as without the governor", async (t) => {
  const claude = await ClaudeCode.bare(t);
  const file_path = claude.box.write("a.rs", source("a", 80));
  const run = async () => {
    const full = { ...call("second", "Read", { file_path }), usage: { input: 160_000 } };
    claude.model.respond = inOrder(call("first", "Read", { file_path }), full);
    await claude.print("go", "--model", "claude-sonnet-4-6");
    return claude.model.requests
      .splice(0)
      .map(({ system, tools, messages }) => ({ system, tools, messages }));
  };
  const without = await run();
  await claude.box.governor("install", "claude-code", "--shadow");
  assert.deepEqual(await run(), without);

  const kinds = (await claude.box.json("log", "last")).map(({ kind }) => kind);
  assert.ok(kinds.includes("replaced") && kinds.includes("steered"), "both were proposed");
  await claude.box.assertReplays();
});
