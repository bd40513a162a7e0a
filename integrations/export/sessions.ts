// Made-up sessions for the tests of the exports.

import assert from "node:assert/strict";
import { GOVERNOR, type Sandbox } from "../harness/sandbox.ts";
import { source } from "../proxy/harness.ts";

/** Every prompt, path, command and result holds this word. */
export const PRIVATE = "zanzibar";

export interface Shape {
  id: string;
  /** When it starts. Each turn takes two hours, so a session can pass midnight. */
  start?: string;
  turns: number;
  model?: string;
  project?: string;
}

/** The protocol's inputs, a list for each turn. A turn has three requests, and its second read repeats the first. */
export function turnsOf(shape: Shape): Record<string, unknown>[][] {
  const { id, start = "2026-03-01T21:00:00Z", turns, model = "claude-sonnet-4-5", project = "shop" } = shape;
  return Array.from({ length: turns }, (_, turn) => {
    const inputs: Record<string, unknown>[] = [];
    const add = (input: object) =>
      inputs.push({ session: id, at: Date.parse(start) + turn * 7_200_000 + inputs.length * 1000, ...input });
    const reply = (text: string, calls: object[]) => {
      const usage = { input: 10, output: 50, cacheRead: 4000 * turn, cacheWrite: 1000 + inputs.length };
      add({ type: "request", model });
      add({ type: "message", role: "assistant", text, calls, model, usage });
    };
    if (turn === 0) {
      add({ type: "start", host: "test", can: ["replace", "recall"], cwd: `/home/${PRIVATE}/${project}` });
    }
    add({ type: "message", role: "user", text: `Look at ${PRIVATE} ${turn}.` });
    for (const name of ["a", "b"]) {
      const call = { call: `${name}${turn}`, tool: "read", input: { path: `${PRIVATE}/${turn}.rs` } };
      reply("", [call]);
      add({ type: "tool_result", ...call, text: source(`${PRIVATE}${turn}`) });
    }
    reply(`Nothing is wrong in ${PRIVATE}.`, []);
    return inputs;
  });
}

/** Sends inputs to a journal, as a live host would. */
export async function record(box: Sandbox, inputs: object[], journal = box.journal): Promise<void> {
  const lines = inputs.map((input) => `${JSON.stringify(input)}\n`).join("");
  const { status, stdout } = await box.run(GOVERNOR, ["serve", "--journal", journal], lines);
  assert.ok(status === 0 && !stdout.includes('"error"'), stdout);
}
