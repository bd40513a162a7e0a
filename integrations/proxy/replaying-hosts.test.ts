// Each real host under `run --replay`.

import * as claudeCode from "./hosts/claude-code.ts";
import * as codex from "./hosts/codex.ts";
import { gemini } from "./hosts/gemini-cli.ts";
import { opencode } from "./hosts/opencode.ts";
import { testReplaying } from "./hosts/replaying.ts";

for (const host of [claudeCode.withModel("claude-opus-5-5"), codex.codeMode, gemini, opencode]) {
  testReplaying(host);
}
