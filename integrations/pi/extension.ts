// Relays pi's events to a `governor serve` child. It holds no rules.

import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

// `governor install pi` fills in these two.
const BINARY: string = "__GOVERNOR_BINARY__";
const MODE: string = "__GOVERNOR_MODE__";

type Effect = { type: string; text?: string };

export default function governor(pi: ExtensionAPI): void {
  let send: (input: object) => Promise<Effect[]> = async () => [];
  pi.on("session_start", async (_event, ctx) => {
    const child = spawn(BINARY, ["serve"], { cwd: ctx.cwd, stdio: ["pipe", "pipe", "ignore"] });
    child.on("error", () => {}).stdin.on("error", () => {});
    const answers = createInterface(child.stdout)[Symbol.asyncIterator]();
    send = async (input) => {
      child.stdin.write(`${JSON.stringify({ session: ctx.sessionManager.getSessionId(), ...input })}\n`);
      const { value } = await answers.next();
      return value ? JSON.parse(value).effects : [];
    };
    pi.on("session_shutdown", () => void child.stdin.end());
    await send({ type: "start", host: "pi", can: ["replace"], cwd: ctx.cwd, mode: MODE });
  });
  pi.on("tool_result", async ({ toolCallId, toolName, input, content, isError, parentToolCallId }) => {
    if (parentToolCallId || content.some((part) => part.type !== "text")) return;
    const text = content.map((part) => (part.type === "text" ? part.text : "")).join("\n");
    const effects = await send({
      type: "tool_result",
      call: toolCallId,
      tool: toolName,
      input,
      text,
      isError,
    });
    const shorter = effects.find((effect) => effect.type === "replace")?.text;
    return shorter === undefined ? undefined : { content: [{ type: "text", text: shorter }] };
  });
}
