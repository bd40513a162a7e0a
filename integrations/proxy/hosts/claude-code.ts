import { join } from "node:path";
import { NODE_MODULES } from "../../harness/sandbox.ts";
import { calls } from "../harness.ts";
import type { Host } from "./host.ts";

export const CLAUDE = join(
  NODE_MODULES,
  `@anthropic-ai/claude-code-${process.platform}-${process.arch}/claude`,
);

export const withModel = (model: string): Host => ({
  name: `Claude Code on ${model}`,
  configure(box, upstream) {
    Object.assign(box.env, {
      CLAUDE_CODE_TMPDIR: box.env.TMPDIR,
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
      CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: "1",
      DISABLE_AUTOUPDATER: "1",
      DISABLE_TELEMETRY: "1",
      ANTHROPIC_BASE_URL: upstream.url,
    });
  },
  command: (prompt, resume) => [
    ...[CLAUDE, "-p", prompt, "--model", model, ...(resume ? ["--continue"] : [])],
    ...["--permission-mode", "default", "--allowedTools", "Read,Write,Bash,Agent"],
  ],
  read: (id, file_path) => calls(id, "Read", { file_path }),
  shell: (id, command) => calls(id, "Bash", { command }),
  recall: (id, input) => calls(id, "mcp__governor__recall", input),
  delegate: (prompt) => ({
    parent: [calls("agent", "Agent", { description: "Look", prompt, run_in_background: false })],
    ending: { text: "Seen." },
  }),
  asksForSummary: ({ blocks }) =>
    !!blocks.findLast(({ kind }) => kind === "user")?.text.includes("Respond with TEXT ONLY"),
  fullAt: 190_000,
});
