// Planner runs. pi makes each call, so no credential reaches the governor.

import { type AssistantMessage, isContextOverflow } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { all, type Send } from "./protocol.ts";
import type { Effect, Outcome, Planner } from "./schema.js";
import { type Item, textOf, type View } from "./view.ts";

export type Plan = { summary: string; firstKeptEntryId: string; kept: Item[] };
type ContextSize = { tokens?: number | null; window: number; keepRecentTokens?: number };

/** The context's size, and the size at which pi compacts. */
export function contextSize(pi: ExtensionAPI, ctx: ExtensionContext): ContextSize {
  const { modelOverrides, ...general } = pi.getSettings().compaction ?? {};
  const specific = modelOverrides?.[`${ctx.model?.provider}/${ctx.model?.id}`];
  const settings = { enabled: true, reserveTokens: 16_384, ...general, ...specific };
  const usage = ctx.getContextUsage();
  const whole = usage?.contextWindow ?? 0;
  const window = settings.enabled && whole > settings.reserveTokens ? whole - settings.reserveTokens : whole;
  return { tokens: usage?.tokens, window, keepRecentTokens: settings.keepRecentTokens };
}

/** Drives a planner run to its end. */
export async function runPlanner(
  pi: ExtensionAPI,
  send: Send,
  ctx: ExtensionContext,
  view: View,
  signal?: AbortSignal,
): Promise<Plan | undefined> {
  const { model, modelRegistry } = ctx;
  if (!model) return undefined;
  const registry = () => ({
    models: modelRegistry.getAll().map(({ provider, id }) => ({ provider, id })),
    configuredProviders: [...new Set(modelRegistry.getAvailable().map(({ provider }) => provider))],
  });
  const { window, keepRecentTokens } = contextSize(pi, ctx);
  let effects = await send({
    type: "plan",
    planner: { provider: model.provider, model: model.id, level: pi.getThinkingLevel() },
    registry: registry(),
    standing: view.items.filter(({ message }) => message.role === "system").map(({ id }) => id),
    keepRecentTokens,
    contextWindow: window || undefined,
  });
  for (;;) {
    const [question] = [...all(effects, "check_credentials"), ...all(effects, "call_model")];
    if (!question) break;
    const answer = await answerQuestion(pi, ctx, question, signal);
    const outcome = signal?.aborted ? { outcome: "cancelled" as const } : answer;
    effects = await send({ type: "plan_answer", ...outcome, registry: registry() });
  }

  const [plan] = all(effects, "planned");
  let first = view.items.findIndex(({ id }) => id === plan?.firstKept);
  while (view.items[first]?.message.role === "toolResult") first--;
  const firstKeptEntryId = view.items[first]?.entry.id;
  if (!plan?.fits || !firstKeptEntryId) return undefined;
  return { summary: plan.summary, firstKeptEntryId, kept: view.items.slice(first) };
}

async function answerQuestion(
  pi: ExtensionAPI,
  { modelRegistry }: ExtensionContext,
  question: Extract<Effect, { planner: Planner }>,
  signal?: AbortSignal,
): Promise<{ outcome: Outcome; text?: string }> {
  const { provider, model: id, level } = question.planner;
  const model = modelRegistry.find(provider, id);
  if (question.type === "check_credentials") {
    const auth = model && (await modelRegistry.getApiKeyAndHeaders(model).catch(() => undefined));
    return { outcome: auth?.ok ? "credentials" : "no_credentials" };
  }
  if (!model) return { outcome: "provider_error" };
  const messages = [{ role: "user" as const, content: question.prompt, timestamp: Date.now() }];
  const reasoning = level === "off" ? undefined : (level ?? undefined);
  try {
    const options = { signal, reasoning, maxRetries: 0, cacheRetention: "none" as const };
    const reply = await modelRegistry.streamSimple(model, { messages }, options).result();
    const { usage } = reply;
    if (usage.totalTokens > 0) pi.appendUsage({ kind: "governor_plan", provider, model: id, usage });
    return { outcome: outcomeOf(reply), text: textOf(reply) };
  } catch {
    return { outcome: "provider_error" };
  }
}

function outcomeOf(reply: AssistantMessage): Outcome {
  if (isContextOverflow(reply)) return "too_long";
  if (reply.stopReason === "length") return "cut_off";
  if (reply.stopReason !== "error" && reply.stopReason !== "aborted") return "reply";
  const error = reply.errorMessage ?? "";
  if (/quota|billing|balance|usage.?limit/i.test(error)) return "out_of_quota";
  return /\b429\b|rate.?limit|too many requests/i.test(error) ? "rate_limited" : "provider_error";
}
