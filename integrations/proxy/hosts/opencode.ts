import { join } from "node:path";
import { NODE_MODULES } from "../../harness/sandbox.ts";
import { calls } from "../harness.ts";
import type { Host } from "./host.ts";

export const OPENCODE = join(NODE_MODULES, `opencode-${process.platform}-${process.arch}/bin/opencode`);
const TURNED_OFF = [
  "AUTOUPDATE",
  "MODELS_FETCH",
  "DEFAULT_PLUGINS",
  "LSP_DOWNLOAD",
  "CLAUDE_CODE",
  "EXTERNAL_SKILLS",
];

/** The variables with which it starts offline. */
export const QUIET = {
  OPENCODE_PURE: "1",
  ...Object.fromEntries(TURNED_OFF.map((feature) => [`OPENCODE_DISABLE_${feature}`, "1"])),
};

export const withModel = (model: string, provider = "anthropic"): Host => ({
  name: "OpenCode",
  configure(box, upstream) {
    Object.assign(box.env, QUIET, { TEAM_GATEWAY: upstream.url });
    const settings =
      '{\n  // The team\'s gateway.\n  "provider": { "anthropic": { "options": { "baseURL": "{env:TEAM_GATEWAY}/v1" } } },\n}';
    box.write(join(box.home, ".config/opencode/opencode.jsonc"), settings);
  },
  command: (prompt, resume) => [
    OPENCODE,
    "run",
    "--model",
    `${provider}/${model}`,
    ...(resume ? ["--continue"] : []),
    ...prompt.split(" "),
  ],
  read: (id, filePath) => calls(id, "read", { filePath }),
  shell: (id, command) => calls(id, "bash", { command, description: "Run it" }),
  recall: (id, input) => calls(id, "governor_recall", input),
  delegate: (prompt) => ({
    parent: [calls("task", "task", { description: "Look", prompt, subagent_type: "general" })],
    ending: { text: "Seen." },
  }),
  asksForSummary: (request) =>
    request.tools.length === 0 && !request.text("system").includes("title generator"),
  fullAt: 990_000,
});

export const opencode = withModel("claude-sonnet-4-5");
