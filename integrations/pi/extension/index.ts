// The governor's extension for pi. It relays pi's events to a `governor serve` child and applies the effects
// that come back. It holds no rules.
//
// `governor install pi` joins this folder's modules into one file, so no two may declare or import the same name.

import { existsSync } from "node:fs";
import { join } from "node:path";
import type { ExtensionAPI, ExtensionFactory } from "@earendil-works/pi-coding-agent";
import { BudgetGuard } from "./budget.ts";
import { registerCommands } from "./commands.ts";
import { applyEdits } from "./edits.ts";
import { type GovernorFactoryOptions, Relay } from "./relay.ts";
import { View } from "./view.ts";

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
    const budget = new BudgetGuard(pi, relay);
    followRuns(pi, relay, budget);
    followResults(pi, relay);
    followCompactions(pi, relay, budget);
    registerCommands(pi, relay);
  };
}

export default buildGovernorFactory();

function followRuns(pi: ExtensionAPI, relay: Relay, budget: BudgetGuard): void {
  const { options } = relay;
  let onDiskAtStart: string | undefined;
  pi.on("session_start", (_event, ctx) => {
    onDiskAtStart = [join(ctx.cwd, "AGENTS.md")].find(existsSync);
  });
  pi.on("before_agent_start", async ({ systemPromptOptions }, ctx) => {
    options.phaseKey ??=
      String(pi.getFlag("governor-phase") || process.env.GOVERNOR_PHASE || "") || undefined;
    const given = Object.fromEntries(
      systemPromptOptions.contextFiles.map(({ path, content }) => [path, content]),
    );
    relay.given = onDiskAtStart && !(onDiskAtStart in given) ? undefined : given;
    relay.pausedUntil = 0;
    const message = await relay.attempt(ctx, async () =>
      relay.instructions(ctx, (await relay.sync(ctx)).items),
    );
    return { message };
  });
  // A list that a `context` handler changes would have its system messages merged, which breaks the cache.
  pi.on("context_with_system", async ({ messages }, ctx) => {
    const hasNewPrompt = messages.at(-1)?.role !== "toolResult";
    if (await budget.allows(ctx, { hasNewPrompt })) await relay.attempt(ctx, () => relay.request(ctx));
    else ctx.abort();
    return { messages: applyEdits(new View(ctx.sessionManager), messages) };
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

function followCompactions(pi: ExtensionAPI, relay: Relay, budget: BudgetGuard): void {
  pi.on("session_before_compact", async ({ customInstructions, preparation, signal }, ctx) => {
    if (!(await budget.allows(ctx, { isSideRequest: true }))) return { cancel: true };
    // A planner only deletes lines, so a summary with a focus is left to pi.
    if (customInstructions || relay.needsHostSummary) return undefined;
    const plan = await relay.attempt(ctx, async () => relay.plan(ctx, await relay.sync(ctx), signal));
    if (!plan) return undefined;
    const { summary, firstKeptEntryId } = plan;
    return { compaction: { summary, firstKeptEntryId, tokensBefore: preparation.tokensBefore } };
  });
  // `ctx.compact()` aborts a run, so it waits for the end of this one.
  pi.on("agent_settled", async ({ aborted }, ctx) => {
    if (!relay.needsHostSummary || aborted) return;
    const compacted = await new Promise<boolean>((resolve) =>
      ctx.compact({ onComplete: () => resolve(true), onError: () => resolve(false) }),
    );
    relay.needsHostSummary = false;
    if (!compacted) await relay.attempt(ctx, () => relay.send({ type: "effects_failed", compact: true }));
  });
  pi.on("session_compact", async ({ willRetry, reason }, ctx) => {
    await relay.attempt(ctx, async () => {
      await relay.compacted();
      await relay.reportSideRequests(ctx);
      const { items } = await relay.sync(ctx);
      // Otherwise the run is over, and the next prompt brings the instructions back.
      const goesOn = willRetry || (reason === "threshold" && items.at(-1)?.message.role !== "assistant");
      const snapshot = goesOn && !ctx.isIdle() && (await relay.instructions(ctx, items));
      if (snapshot) pi.sendMessage(snapshot, { deliverAs: "steer" });
    });
  });
}
