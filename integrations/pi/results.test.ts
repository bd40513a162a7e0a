import assert from "node:assert/strict";
import { test } from "node:test";
import { call, inOrder, resultOf } from "../harness/model.ts";
import { Pi } from "./host.ts";

test("pi runs against the scripted model", async (t) => {
  const pi = await Pi.bare(t, inOrder(call("c1", "bash", { command: "echo hello" })));
  const rpc = pi.rpc();
  await rpc.prompt("go");
  await rpc.quit();
  assert.equal(resultOf(pi.model.request(1), "c1"), "hello\n");
});
