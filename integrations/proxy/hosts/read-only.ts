// The hosts whose files the governor reads, and which it does not govern.

import { join } from "node:path";
import { NODE_MODULES } from "../../harness/sandbox.ts";
import { calls } from "../harness.ts";
import type { Host } from "./host.ts";
import { opencode, QUIET } from "./opencode.ts";

const PLATFORM = `${process.platform}-${process.arch}`;
const MODEL = "claude-sonnet-4-5";
const unused = () => {
  throw new Error("a host that is only read has no use for this");
};
const READ_ONLY = { recall: unused, shell: unused, fullAt: 190_000 };

export const copilot: Host = {
  ...READ_ONLY,
  name: "Copilot CLI",
  configure(box, upstream) {
    Object.assign(box.env, {
      COPILOT_OFFLINE: "true",
      COPILOT_PROVIDER_TYPE: "anthropic",
      COPILOT_PROVIDER_BASE_URL: upstream.url,
      COPILOT_PROVIDER_API_KEY: "dummy",
      COPILOT_MODEL: MODEL,
    });
  },
  command: (prompt, resume) => [
    ...[
      join(NODE_MODULES, `@github/copilot-${PLATFORM}/copilot`),
      "--allow-all",
      "--no-auto-update",
      "-p",
      prompt,
    ],
    ...(resume ? ["--continue"] : []),
  ],
  read: (id, path) => calls(id, "view", { path }),
  delegate: (prompt) => ({
    parent: [
      calls("task", "task", {
        name: "helper",
        description: "Look",
        prompt,
        agent_type: "general-purpose",
        mode: "sync",
      }),
    ],
    ending: { text: "Seen." },
  }),
  asksForSummary: ({ blocks }) => /create a detailed summary/.test(blocks.at(-1)?.text ?? ""),
};

export const qwen: Host = {
  ...READ_ONLY,
  name: "Qwen Code",
  configure(box, upstream) {
    Object.assign(box.env, {
      OPENAI_BASE_URL: `${upstream.url}/v1`,
      OPENAI_API_KEY: "dummy",
      OPENAI_MODEL: "gpt-4o",
    });
    delete box.env.ANTHROPIC_API_KEY;
  },
  command: (prompt, resume) => [
    ...[
      "node",
      join(NODE_MODULES, "@qwen-code/qwen-code/cli-entry.js"),
      "--auth-type",
      "openai",
      "--yolo",
      "-p",
      prompt,
    ],
    ...(resume ? ["--continue"] : []),
  ],
  read: (id, file_path) => calls(id, "read_file", { file_path }),
  delegate: (prompt) => ({
    parent: [
      calls("agent", "agent", {
        description: "Look",
        prompt,
        subagent_type: "general-purpose",
        run_in_background: false,
      }),
    ],
    ending: { text: "Seen." },
  }),
  asksForSummary: (request) => request.text("system", "user").includes("<state_snapshot>"),
  fullAt: 100_000,
};

export const cline: Host = {
  ...READ_ONLY,
  name: "Cline",
  configure(box, upstream) {
    const settings = { provider: "anthropic", apiKey: "dummy", model: MODEL, baseUrl: `${upstream.url}/v1` };
    const anthropic = { settings, updatedAt: "2026-01-01T00:00:00.000Z", tokenSource: "manual" };
    const providers = { version: 1, lastUsedProvider: "anthropic", providers: { anthropic } };
    box.write(join(box.home, ".cline/data/settings/providers.json"), providers);
    Object.assign(box.env, { CLINE_SESSION_BACKEND_MODE: "local", CLINE_NO_AUTO_UPDATE: "1" });
  },
  command: (prompt) => [
    join(NODE_MODULES, `@cline/cli-${PLATFORM}/bin/cline`),
    "--act",
    "--auto-approve",
    "true",
    prompt,
  ],
  read: (id, path) => calls(id, "read_files", { files: [{ path }] }),
  delegate: (task) => ({
    parent: [calls("spawn", "spawn_agent", { systemPrompt: "You help.", task })],
    ending: { text: "Seen." },
  }),
  asksForSummary: ({ tools }) => tools.length === 0,
};

export const kilo: Host = {
  ...opencode,
  name: "Kilo",
  configure(box, upstream) {
    for (const [name, value] of Object.entries(QUIET)) box.env[name.replace("OPENCODE", "KILO")] = value;
    const provider = { anthropic: { options: { baseURL: `${upstream.url}/v1` } } };
    box.write(join(box.home, ".config/kilo/kilo.json"), { provider, permission: "allow" });
  },
  command: (prompt, resume) => [
    join(NODE_MODULES, `@kilocode/cli-${PLATFORM}/bin/kilo`),
    ...opencode.command(prompt, resume).slice(1),
  ],
};
