import assert from "node:assert/strict";
import { copyFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { test } from "node:test";
import { call, inOrder, resultOf } from "../harness/model.ts";
import { GOVERNOR } from "../harness/sandbox.ts";
import { ClaudeCode, source } from "./host.ts";

const faults: Record<string, (program: string, journal: string) => DatabaseSync | undefined> = {
  "is removed": (program) => void rmSync(program),
  "is killed": (program) => {
    rmSync(program);
    writeFileSync(program, "#!/bin/sh\nkill -KILL $$\n", { mode: 0o755 });
    return undefined;
  },
  "finds its journal locked": (_, journal) => {
    const database = new DatabaseSync(journal);
    database.exec("PRAGMA busy_timeout = 5000; BEGIN IMMEDIATE");
    return database;
  },
};

for (const [fault, strike] of Object.entries(faults)) {
  test(`when the governor ${fault} mid-run, the agent goes on and the user is told once`, async (t) => {
    const claude = await ClaudeCode.bare(t);
    const program = join(claude.box.root, "governor");
    copyFileSync(GOVERNOR, program);
    assert.equal((await claude.box.run(program, ["install", "claude-code", "--project"])).status, 0);

    const read = (id: string) => call(id, "Read", { file_path: claude.box.write("a.rs", source("a", 80)) });
    let lock: DatabaseSync | undefined;
    claude.model.respond = inOrder(read("first"), read("governed"), () => {
      lock = strike(program, claude.box.journal);
      return read("ungoverned");
    });
    await claude.print("go");
    lock?.close();

    const last = claude.model.request(-1);
    assert.match(resultOf(last, "governed"), /unchanged/);
    assert.equal(resultOf(last, "ungoverned"), resultOf(last, "first"));
    const shown = claude.transcript().filter((row) => /"type":"hook_(system_message|\w*error\w*)"/.test(row));
    assert.equal(shown.length, 1, shown.join("\n"));
    assert.match(shown.join(), /pass through unchanged/);
    await claude.box.assertReplays();
  });
}
