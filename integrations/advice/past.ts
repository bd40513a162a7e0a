// Made-up past sessions, each with one thing that the audit advises against.

import assert from "node:assert/strict";
import { GOVERNOR, type Sandbox } from "../harness/sandbox.ts";
import { source } from "../proxy/harness.ts";

export interface Past {
  /** The size of the first prompt, and how much each request adds, in tokens. */
  start?: number;
  growth?: number;
  secondsBetween?: number;
  isUncached?: boolean;
  /** The names of the tools that every request defines. */
  tools?: string[];
  /** The call that every reply makes, and its result. */
  call?: (number: number) => { tool: string; input: object; text: string };
}

export const PASTS = {
  large_context: { start: 20_000, growth: 10_000 },
  caching_off: { isUncached: true },
  short_cache_lifetime: { start: 100_000, secondsBetween: 600 },
  repeated_results: { call: () => ({ tool: "read", input: { path: "a.rs" }, text: source("a") }) },
  huge_results: {
    call: (n) => ({ tool: "bash", input: { command: `make step${n}` }, text: source(`step${n}`, 450) }),
    growth: 7_000,
  },
  unused_tools: { tools: ["mcp__idle__text"] },
} satisfies Record<string, Past>;

/** Journals a session of this host, and gives what the audit then advises for that kind of finding. */
export async function adviceFor(box: Sandbox, host: string, model: string, kind: keyof typeof PASTS) {
  const past: Past = PASTS[kind];
  const { start = 20_000, growth = 1_200, secondsBetween = 10, isUncached, tools = [], call } = past;
  const inputs: object[] = [{ type: "start", host, can: [], mode: "shadow", cwd: box.project }];
  for (const tool of tools)
    inputs.push({ type: "message", role: "system", item: `tool:${tool}`, text: source("schema") });
  inputs.push({ type: "message", role: "user", text: "Work on." });
  for (let number = 0; number < 60; number++) {
    const at = Date.now() - (60 - number) * secondsBetween * 1000;
    const size = start + number * growth;
    const cacheRead = number > 0 && secondsBetween < 300 ? size - growth : 0;
    const written = host === "claude-code" || host === "pi" ? "cacheWrite" : "input";
    const usage = isUncached ? { input: size } : { cacheRead, [written]: size - cacheRead };
    const { tool, input, text } = call?.(number) ?? { tool: "ls", input: { number }, text: "Nothing." };
    const calls = [{ call: `c${number}`, tool, input }];
    inputs.push({ type: "request", at, model });
    inputs.push({ type: "message", at, role: "assistant", text: "", model, calls, usage });
    inputs.push({ type: "tool_result", at, ...calls[0], text });
  }
  const began = Date.now() - 61 * secondsBetween * 1000;
  const lines = inputs.map((input) => `${JSON.stringify({ session: kind, at: began, ...input })}\n`);
  const { stdout } = await box.run(GOVERNOR, ["serve"], lines.join(""));
  assert.doesNotMatch(stdout, /"error"/);
  return (await adviceOn(box, kind)) ?? assert.fail(await box.governor("audit", kind));
}

export async function adviceOn(box: Sandbox, kind: string): Promise<string | undefined> {
  const findings = await box.json<{ kind: string; action: string }>("audit", kind, "--findings");
  return findings.find((finding) => finding.kind === kind)?.action;
}
