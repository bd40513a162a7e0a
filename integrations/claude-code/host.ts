// The real Claude Code in a sandbox, with the scripted model as its API.

import assert from "node:assert/strict";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { Model, type Responder } from "../harness/model.ts";
import { NODE_MODULES, Sandbox } from "../harness/sandbox.ts";

const CLAUDE = join(NODE_MODULES, `@anthropic-ai/claude-code-${process.platform}-${process.arch}/claude`);

/** A line of `--output-format stream-json`. */
export type Line = Record<string, unknown>;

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
  static async bare(t: TestContext, respond: Responder): Promise<ClaudeCode> {
    const [box, model] = [new Sandbox(t), await Model.start(t, respond)];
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

  /** Claude Code after `governor install claude-code` with these flags. */
  static async governed(t: TestContext, respond: Responder, ...flags: string[]): Promise<ClaudeCode> {
    const claude = await ClaudeCode.bare(t, respond);
    await claude.box.governor("install", "claude-code", ...flags);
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
}
