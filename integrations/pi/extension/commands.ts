// The `/governor` command and the `recall` tool.

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { binary, INSTALLED, journalArguments } from "./child.ts";
import { all, Refused } from "./protocol.ts";
import { notifyUser, type Relay } from "./relay.ts";

type RecallArguments = { ref?: string; lines?: string; query?: string };

export function registerCommands(pi: ExtensionAPI, relay: Relay): void {
  pi.registerCommand("governor", {
    description: "Show what the governor has done in this session",
    async handler(_args, ctx) {
      const args = ["audit", ctx.sessionManager.getSessionId(), ...journalArguments()];
      const { stdout, stderr } = await pi.exec(binary(), args, { timeout: 20_000 });
      notifyUser(ctx, stdout.trim() || stderr.trim() || `governor: cannot run ${binary()}`, "info");
    },
  });
  // In shadow mode even the list of tools stays as it is.
  if (INSTALLED.mode === "shadow") return;
  pi.registerTool({
    name: "recall",
    label: "Recall",
    description:
      "Get back text that was left out of the conversation: by the ref in its marker, or by a search for words.",
    parameters: {
      type: "object",
      properties: {
        ref: { type: "string" },
        lines: { type: "string", description: "Only these lines, such as 20-80" },
        query: { type: "string", description: "In place of a ref: the words that a line must hold" },
      },
    },
    async execute(_call, { ref, lines, query }: RecallArguments, _signal, _update, ctx) {
      // Some models fill in every argument, and leave the unused ones empty.
      const wanted = ref ? { ref, lines: lines || undefined } : query && { query };
      if (!wanted) throw new Error("Give either a ref or a query.");
      relay.pausedUntil = 0;
      const refused = (error: unknown) => (error instanceof Refused ? error : Promise.reject(error));
      const answer = await relay.attempt(ctx, () => relay.send({ type: "recall", ...wanted }).catch(refused));
      if (!Array.isArray(answer))
        throw answer ?? new Error("The governor is not running. Repeat the call instead.");
      const content = all(answer, "recalled")
        .flatMap(({ text, note }) => (note ? [text, `\n${note}`] : [text]))
        .map((text) => ({ type: "text" as const, text }));
      return { content, details: undefined };
    },
  });
}
