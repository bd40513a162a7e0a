// The real Claude Code in a sandbox, with the scripted model as its API.

import assert from "node:assert/strict";
import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { blocks, call, inOrder, Model, type Reply, type Request, resultOf } from "../harness/model.ts";
import { NODE_MODULES, Sandbox } from "../harness/sandbox.ts";

const CLAUDE = join(NODE_MODULES, `@anthropic-ai/claude-code-${process.platform}-${process.arch}/claude`);

/** A line of `--output-format stream-json`. */
export type Line = Record<string, unknown>;

/** A made-up file, which shares no line with one of another name. */
export function source(name: string, lines: number): string {
  const line = (n: number) => `let ${name}_${n} = compute_${name}(${n}); // a made-up line\n`;
  return Array.from({ length: lines }, (_, index) => line(index + 1)).join("");
}

export function bash(id: string, command: string): Reply {
  return call(id, "Bash", { command });
}

export class ClaudeCode {
  readonly box: Sandbox;
  readonly model: Model;
  /** The tools that need no approval. */
  allowed = "Bash,Read,Edit,Write,Grep,Glob,Agent";

  private constructor(box: Sandbox, model: Model) {
    this.box = box;
    this.model = model;
  }

  /** Claude Code without the governor. */
  static async bare(t: TestContext): Promise<ClaudeCode> {
    const [box, model] = [new Sandbox(t), await Model.start(t, inOrder())];
    Object.assign(box.env, {
      ANTHROPIC_BASE_URL: model.url,
      CLAUDE_CODE_TMPDIR: box.env.TMPDIR,
      CLAUDE_CONFIG_DIR: join(box.home, ".claude"),
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
      CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: "1",
      DISABLE_AUTOUPDATER: "1",
      DISABLE_ERROR_REPORTING: "1",
      DISABLE_TELEMETRY: "1",
    });
    return new ClaudeCode(box, model);
  }

  /** Claude Code after `governor install claude-code`. */
  static async governed(t: TestContext): Promise<ClaudeCode> {
    const claude = await ClaudeCode.bare(t);
    await claude.box.governor("install", "claude-code");
    return claude;
  }

  /** Runs one prompt in print mode, which must succeed. */
  async print(prompt: string, ...flags: string[]): Promise<Line[]> {
    const { status, stdout, stderr } = await this.box.run(CLAUDE, [
      ...["-p", prompt, "--output-format", "stream-json", "--verbose", ...flags],
      ...["--permission-mode", "default", "--allowedTools", this.allowed],
    ]);
    assert.equal(status, 0, stdout + stderr);
    const lines = stdout.split("\n").filter(Boolean);
    return lines.map((line) => JSON.parse(line));
  }

  /** The lines of the main agent's transcripts. */
  transcript(): string[] {
    const cwd = join(this.box.home, ".claude/projects");
    return globSync("*/*.jsonl", { cwd }).flatMap((file) =>
      readFileSync(join(cwd, file), "utf8").split("\n"),
    );
  }

  async mainSession(): Promise<string> {
    const sessions = await this.box.json<{ id: string; parent: string | null }>("sessions");
    return sessions.find(({ parent }) => !parent)?.id ?? assert.fail("the journal has no session");
  }

  /** The journal replays, and its context has exactly the results that this request showed. */
  async assertJournaled(request: Request): Promise<void> {
    const items = await this.box.json<{ kind: string; item: string; text: string }>("context", "last");
    const journaled = items.filter(({ kind }) => kind === "result").map(({ item, text }) => [item, text]);
    const calls = blocks(request).flatMap((block) => block.tool_use_id ?? []);
    assert.deepEqual(
      journaled,
      calls.map((id) => [id, resultOf(request, id)]),
    );
    await this.box.assertReplays();
  }
}
