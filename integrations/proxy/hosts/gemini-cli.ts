import { join } from "node:path";
import { NODE_MODULES } from "../../harness/sandbox.ts";
import { calls } from "../harness.ts";
import type { Host } from "./host.ts";

const GEMINI = join(NODE_MODULES, ".bin/gemini");

export const withModel = (model: string): Host => ({
  name: "Gemini CLI",
  configure(box, upstream) {
    Object.assign(box.env, {
      GEMINI_API_KEY: "dummy",
      GEMINI_CLI_TRUST_WORKSPACE: "true",
      CODE_ASSIST_ENDPOINT: upstream.url,
    });
    box.write(join(box.home, ".gemini/.env"), `GOOGLE_GEMINI_BASE_URL=${upstream.url}\n`);
    box.write(join(box.home, ".gemini/settings.json"), {
      privacy: { usageStatisticsEnabled: false },
      general: { enableAutoUpdate: false },
      security: { auth: { selectedType: "gemini-api-key" } },
      model: { disableLoopDetection: true },
    });
  },
  command: (prompt, resume) => [
    GEMINI,
    "--model",
    model,
    "--yolo",
    ...(resume ? ["--resume", "latest"] : []),
    "--prompt",
    prompt,
  ],
  read: (id, file_path) => calls(id, "read_file", { file_path }),
  write: (id, file_path, content) => calls(id, "write_file", { file_path, content }),
  shell: (id, command) => calls(id, "run_shell_command", { command }),
  recall: (id, input) => calls(id, "mcp_governor_recall", input),
  delegate: (prompt) => ({
    parent: [calls("agent", "invoke_agent", { agent_name: "generalist", prompt })],
    ending: calls("end", "complete_task", { result: { response: "Seen." } }),
  }),
  asksForSummary: (request) => request.text("system").includes("state_snapshot"),
  fullAt: 900_000,
});

export const gemini = withModel("gemini-2.5-pro");
