// The `/governor` command and the `recall` tool.

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { binary, INSTALLED } from "./child.ts";
import { all, Refused } from "./protocol.ts";
import { type Relay, tell } from "./relay.ts";

export function offerCommands(pi: ExtensionAPI, relay: Relay): void {
  pi.registerCommand("governor", {
    description: "Show what the governor has done in this session",
    async handler(_args, ctx) {
      const args = ["audit", ctx.sessionManager.getSessionId()];
      const { stdout, stderr } = await pi.exec(binary(), args, { timeout: 20_000 });
      tell(ctx, stdout.trim() || stderr.trim() || `governor: cannot run ${binary()}`, "info");
    },
  });
  // In shadow mode even the list of tools stays as it is.
  if (INSTALLED.mode === "shadow") return;
  pi.registerTool({
    name: "recall",
    label: "Recall",
    description: "Get back text that was left out of the conversation, by the ref in its marker.",
    parameters: {
      type: "object",
      properties: {
        ref: { type: "string" },
        lines: { type: "string", description: "Only these lines, such as 20-80" },
      },
      required: ["ref"],
    },
    async execute(_call, { ref, lines }: { ref: string; lines?: string }, _signal, _update, ctx) {
      relay.restUntil = 0;
      const refused = (error: unknown) => (error instanceof Refused ? error : Promise.reject(error));
      const answer = await relay.attempt(ctx, () =>
        relay.send({ type: "recall", ref, lines }).catch(refused),
      );
      if (!Array.isArray(answer))
        throw answer ?? new Error("The governor is not running. Repeat the call instead.");
      const content = all(answer, "recalled").map(({ text }) => ({ type: "text" as const, text }));
      return { content, details: undefined };
    },
  });
}
