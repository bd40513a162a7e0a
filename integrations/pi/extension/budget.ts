// Asking the governor whether its budgets allow a request, and stopping pi if they do not.

import { readFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { all } from "./protocol.ts";
import { notifyUser, type Relay } from "./relay.ts";

/** The headers in which a provider says how much of a subscription's limit is used, each with its full value. */
const LIMIT_HEADERS: [RegExp, number][] = [
  [/^anthropic-ratelimit-unified-(5h|7d)-utilization$/, 1],
  [/^x-codex-(primary|secondary)-used-percent$/, 100],
];
/** After this long, one request finds out whether the limit has been reset. */
const READING_LIFETIME_MS = 60 * 60 * 1000;
const UNCHECKED =
  "The governor refused this request, because a budget is set and the spending cannot be counted. Try `governor doctor`.";

type NextRequest = { isSideRequest?: boolean; hasNewPrompt?: boolean };

export class BudgetGuard {
  /** Whether the session has a budget; undefined until the governor has said so. */
  private hasBudget?: boolean;
  private reading?: { used: number; at: number };
  private readonly relay: Relay;

  constructor(pi: ExtensionAPI, relay: Relay) {
    this.relay = relay;
    pi.on("after_provider_response", ({ headers }) => {
      const shares = Object.entries(headers).flatMap(([name, value]) =>
        LIMIT_HEADERS.flatMap(([pattern, full]) => (pattern.test(name) ? Number(value) / full : [])),
      );
      const known = shares.filter((share) => share >= 0);
      if (known.length > 0) this.reading = { used: Math.max(...known), at: Date.now() };
    });
    pi.on("cache_warming_decision", async ({ action }, ctx) => {
      const isRefused =
        action !== "stop" && this.hasBudget && (await this.refusal(ctx, { isSideRequest: true }));
      return isRefused ? { action: "stop" } : undefined;
    });
    pi.on("session_before_tree", async ({ preparation }, ctx) => {
      const isRefused = preparation.userWantsSummary && !(await this.allows(ctx, { isSideRequest: true }));
      return isRefused ? { cancel: true } : undefined;
    });
  }

  /** Whether the next request may be made. If not, the user is told why. */
  async allows(ctx: ExtensionContext, request: NextRequest): Promise<boolean> {
    const refusal = await this.refusal(ctx, request);
    if (refusal) notifyUser(ctx, refusal);
    return !refusal;
  }

  private async refusal(
    ctx: ExtensionContext,
    { isSideRequest = false, hasNewPrompt = false }: NextRequest,
  ): Promise<string | undefined> {
    // Without an answer the request would be refused, so the governor gets another try at once.
    if (this.hasBudget) this.relay.pausedUntil = 0;
    const isFresh = this.reading && Date.now() - this.reading.at < READING_LIFETIME_MS;
    const effects = await this.relay.attempt(ctx, () =>
      this.relay.admit(
        ctx,
        {
          model: ctx.model?.id ?? "",
          hasPrice: (ctx.model?.cost.input ?? 0) > 0,
          limitUsed: isFresh ? this.reading?.used : undefined,
          isSideRequest,
        },
        hasNewPrompt,
      ),
    );
    if (!effects) {
      this.hasBudget ??=
        !!process.env.GOVERNOR_MAX_USD || policyMentionsBudget(this.relay.options.cwd ?? ctx.cwd);
      return this.hasBudget ? UNCHECKED : undefined;
    }
    const [budget] = all(effects, "budget");
    const refusal = all(effects, "refuse")[0]?.text;
    const status = refusal ? "stopped by the governor" : budget?.text;
    if (status || this.hasBudget) ctx.ui.setStatus("governor-budget", status ?? undefined);
    this.hasBudget = !!(budget || refusal);
    return refusal;
  }
}

/** This needs no governor, so it also works while the journal is locked or the policy has a mistake. */
function policyMentionsBudget(folder: string): boolean {
  const files = [process.env.GOVERNOR_POLICY ?? ""];
  for (let above = resolve(folder), below = ""; above !== below; [above, below] = [dirname(above), above]) {
    files.push(`${above}/.governor/policy.toml`, `${above}/.governor/policy.json`);
  }
  return files.some((file) => {
    try {
      return /^[^#\n]*(sessionUsd|dayUsd|limitShare)/im.test(readFileSync(file, "utf8"));
    } catch {
      return false;
    }
  });
}
