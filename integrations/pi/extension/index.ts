// The governor's extension for pi. It relays pi's events to a `governor serve` child and applies the effects
// that come back. It holds no rules.
//
// `governor install pi` joins this folder's modules into one file, so no two may declare or import the same name.

import { existsSync } from "node:fs";
import { join } from "node:path";
import type { ExtensionAPI, ExtensionFactory } from "@earendil-works/pi-coding-agent";
import { offerCommands } from "./commands.ts";
import { type GovernorFactoryOptions, Relay } from "./relay.ts";

/** Builds the extension for one session, as a pipeline does for each sub-agent. */
export function buildGovernorFactory(wanted: GovernorFactoryOptions = {}): ExtensionFactory {
  return (pi) => {
    // A session can load this twice, as an installed extension and from a pipeline. The first copy serves both.
    const claim = { options: wanted, taken: false };
    pi.events.emit("governor:claim", claim);
    if (claim.taken) return;
    const options = { ...wanted };
    const stopListening = pi.events.on("governor:claim", (later) => {
      Object.assign(options, Object.assign(later as typeof claim, { taken: true }).options);
    });

    const relay = new Relay(pi, options);
    pi.registerFlag("governor-phase", {
      type: "string",
      description: "The governor's policy, as persona/phase",
    });
    pi.on("session_shutdown", () => {
      stopListening();
      return relay.close();
    });
    followRuns(pi, relay, options);
    followResults(pi, relay);
    followCompactions(pi, relay);
    offerCommands(pi, relay);
  };
}

export default buildGovernorFactory();

function followRuns(pi: ExtensionAPI, relay: Relay, options: GovernorFactoryOptions): void {
  let onDiskAtStart: string | undefined;
  pi.on("session_start", (_event, ctx) => {
    onDiskAtStart = [join(ctx.cwd, "AGENTS.md")].find(existsSync);
  });
  pi.on("session_tree", () => {
    relay.mirror.moved = true;
  });
  pi.on("before_agent_start", async ({ systemPromptOptions }, ctx) => {
    options.phaseKey ??=
      String(pi.getFlag("governor-phase") || process.env.GOVERNOR_PHASE || "") || undefined;
    const given = Object.fromEntries(
      systemPromptOptions.contextFiles.map(({ path, content }) => [path, content]),
    );
    relay.given = onDiskAtStart && !(onDiskAtStart in given) ? undefined : given;
    relay.restUntil = 0;
    const message = await relay.attempt(ctx, async () =>
      relay.instructions(ctx, (await relay.mirror.sync(ctx)).items),
    );
    return { message };
  });
  pi.on("context", async ({ messages }, ctx) => {
    await relay.attempt(ctx, () => relay.request(ctx));
    relay.mirror.applyEvictions(ctx, messages);
  });
  pi.on("turn_end", async (event, ctx) => ({
    entries: [...event.entries, ...(await relay.endTurn(ctx, event))],
  }));
}

/** Parallel calls finish in any order, but are relayed in the order in which the model will read them. */
function followResults(pi: ExtensionAPI, relay: Relay): void {
  const running: string[] = [];
  let progress = Promise.withResolvers<void>();
  pi.on("turn_start", () => {
    running.length = 0;
    relay.batch = undefined;
  });
  pi.on("tool_execution_start", ({ toolCallId, parentToolCallId }) => {
    if (!parentToolCallId) running.push(toolCallId);
  });
  pi.on("tool_execution_end", ({ toolCallId }) => {
    if (running.includes(toolCallId)) running.splice(running.indexOf(toolCallId), 1);
    progress.resolve();
    progress = Promise.withResolvers();
  });
  pi.on("tool_result", async (event, ctx) => {
    const { toolCallId: call, toolName: tool, input, isError, parentToolCallId: parent } = event;
    if (parent) return void (isError || relay.nested.push({ call, tool, input, parent }));
    while (running.indexOf(call) > 0) await progress.promise;
    return relay.attempt(ctx, () => relay.shorten(ctx, event));
  });
}

function followCompactions(pi: ExtensionAPI, relay: Relay): void {
  pi.on("session_before_compact", async ({ customInstructions, preparation, signal }, ctx) => {
    // A planner only deletes lines, so a summary with a focus is left to pi.
    if (customInstructions) return undefined;
    const plan = await relay.attempt(ctx, async () => relay.plan(ctx, await relay.mirror.sync(ctx), signal));
    if (!plan) return undefined;
    const { summary, firstKeptEntryId } = plan;
    return { compaction: { summary, firstKeptEntryId, tokensBefore: preparation.tokensBefore } };
  });
  pi.on("session_compact", async ({ willRetry, reason }, ctx) => {
    await relay.attempt(ctx, async () => {
      const { items } = await relay.mirror.sync(ctx);
      // Otherwise the run is over, and the next prompt brings the instructions back.
      const goesOn = willRetry || (reason === "threshold" && items.at(-1)?.message.role !== "assistant");
      const snapshot = goesOn && !ctx.isIdle() && (await relay.instructions(ctx, items));
      if (snapshot) pi.sendMessage(snapshot, { deliverAs: "steer" });
    });
  });
}
