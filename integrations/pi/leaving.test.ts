// A user can always leave, also after pi's own history has outgrown the window.

import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { type TestContext, test } from "node:test";
import type { Reply, Request } from "../harness/model.ts";
import { Pi, read, source } from "./host.ts";

const WINDOW = 200_000;
/** Together they are twice the window. */
const FILES = 140;

/** A governed session whose provider refuses what does not fit. */
async function outgrown(t: TestContext): Promise<Pi> {
  let files = 0;
  const respond = (request: Request): Reply => {
    const tokens = Math.ceil(JSON.stringify(request).length / 4);
    if (tokens > WINDOW)
      return { status: 400, text: `prompt is too long: ${tokens} tokens > ${WINDOW} maximum` };
    if (files === FILES || !request.tools?.length) return { text: "Done." };
    files++;
    return read(`read_${files}`, `f${files}.rs`);
  };
  const pi = await Pi.governed(t, respond, { contextWindow: WINDOW });
  for (let file = 1; file <= FILES; file++) pi.box.write(`f${file}.rs`, source(`f${file}`, 200));
  await pi.print("Read all the files.");
  assert.equal(files, FILES);
  assert.deepEqual(await pi.events("compacted"), []);
  return pi;
}

async function assertGoesOn(pi: Pi): Promise<void> {
  for (const prompt of ["Go on.", "Finish."]) {
    assert.match((await pi.print(prompt, "--continue")).stdout, /Done\./);
  }
}

test("pi: a session that has outgrown the window goes on after `off`", async (t) => {
  const pi = await outgrown(t);
  await pi.box.governor("off", "last");
  await assertGoesOn(pi);
  await pi.box.assertReplays();
});

test("pi: a session that has outgrown the window goes on without the governor", async (t) => {
  const pi = await outgrown(t);
  rmSync(pi.extension);
  await assertGoesOn(pi);
});
