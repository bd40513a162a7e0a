import { globSync } from "node:fs";
import { join } from "node:path";
import { NODE_MODULES, type Sandbox } from "../../harness/sandbox.ts";
import type { Upstream } from "../upstream/index.ts";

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
