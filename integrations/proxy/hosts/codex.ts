import { globSync } from "node:fs";
import { join } from "node:path";
import { NODE_MODULES, type Sandbox } from "../../harness/sandbox.ts";
import { calls } from "../harness.ts";
import type { Upstream } from "../upstream/index.ts";
import type { Host } from "./host.ts";

export const [CODEX = "codex"] = globSync(
  join(NODE_MODULES, `@openai/codex-${process.platform}-${process.arch}/vendor/*/bin/codex`),
);

export function configure(box: Sandbox, upstream: Upstream, provider: string): void {
  box.env.CODEX_API_KEY = "dummy";
  const settings = `check_for_update_on_startup = false
chatgpt_base_url = "${upstream.url}"
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"
approval_policy = "never"
sandbox_mode = "danger-full-access"
features = { plugins = false, remote_plugin = false, apps = false, daemon_auto_start = false, daemon_updates = false }`;
  box.write(join(box.home, ".codex/config.toml"), `${settings}\n${provider}`);
}

export const gateway = (url: string) =>
  `model_provider = "team"\nmodel_providers.team = { name = "Team", base_url = "${url}/v1", wire_api = "responses", env_key = "CODEX_API_KEY" }`;

export const script = (id: string, code: string) => calls(id, "exec", code);
export const command =
  (...flags: string[]) =>
  (prompt: string, resume: boolean) => [
    ...[CODEX, "exec", "--skip-git-repo-check", ...flags],
    ...(resume ? ["resume", "--last", prompt] : [prompt]),
  ];

/** Its default: the model sends JavaScript to one tool. */
export const codeMode: Host = {
  name: "Codex in code mode",
  configure: (box, upstream) => configure(box, upstream, gateway(upstream.url)),
  command: command(),
  read: (id, path) =>
    script(id, `text((await tools.exec_command(${JSON.stringify({ cmd: `cat '${path}'` })})).output)`),
  shell: (id, cmd) => script(id, `text((await tools.exec_command(${JSON.stringify({ cmd })})).output)`),
  recall: (id, input) =>
    script(id, `text((await tools.mcp__governor__recall(${JSON.stringify(input)})).content[0].text)`),
  delegate: (message) => ({
    parent: [
      calls("spawn", "spawn_agent", { task_name: "helper", message, fork_turns: "none" }, "collaboration"),
      calls("wait", "wait_agent", { timeout_ms: 60_000 }, "collaboration"),
    ],
    ending: { text: "Seen." },
  }),
  asksForSummary: ({ headers }) =>
    String(headers["x-codex-turn-metadata"]).includes('"request_kind":"compaction"'),
  fullAt: 480_000,
};

/** On a model that calls its tools one by one. */
export const withPlainTools = (model: string): Host => ({
  ...codeMode,
  name: `Codex on ${model}`,
  command: command("--model", model),
  read: (id, path) => calls(id, "exec_command", { cmd: `cat '${path}'` }),
  shell: (id, cmd) => calls(id, "exec_command", { cmd }),
  recall: (id, input) => calls(id, "recall", input, "mcp__governor"),
});
