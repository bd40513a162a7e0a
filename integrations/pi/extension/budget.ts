// Asking the governor whether its budgets allow a request, and stopping pi if they do not.

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { binary } from "./child.ts";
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

export class BudgetGuard {
  /** Whether the session has a budget; undefined until the governor has said so. */
  private hasBudget?: boolean;
  private reading?: { used: number; at: number };
  private readonly pi: ExtensionAPI;
  private readonly relay: Relay;

  constructor(pi: ExtensionAPI, relay: Relay) {
    this.pi = pi;
    this.relay = relay;
    pi.on("after_provider_response", ({ headers }) => {
      const shares = Object.entries(headers).flatMap(([name, value]) =>
        LIMIT_HEADERS.flatMap(([pattern, full]) => (pattern.test(name) ? Number(value) / full : [])),
      );
      const known = shares.filter((share) => share >= 0);
      if (known.length > 0) this.reading = { used: Math.max(...known), at: Date.now() };
    });
  }

  /** Whether the next request may be made. If not, the user is told why. */
  async allows(ctx: ExtensionContext, { isSideRequest = false, hasNewPrompt = false }): Promise<boolean> {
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
    let refusal: string | undefined;
    if (effects) {
      const [budget] = all(effects, "budget");
      refusal = all(effects, "refuse")[0]?.text;
      if (budget || this.hasBudget) ctx.ui.setStatus("governor-budget", budget?.text ?? undefined);
      this.hasBudget = !!(budget || refusal);
    } else {
      this.hasBudget ??= await this.policyHasBudget(ctx);
      if (this.hasBudget) refusal = UNCHECKED;
    }
    if (refusal) notifyUser(ctx, refusal);
    return !refusal;
  }

  /** This needs no journal, so it works while that is locked. */
  private async policyHasBudget(ctx: ExtensionContext): Promise<boolean> {
    if (process.env.GOVERNOR_MAX_USD) return true;
    const { phaseKey = "default", cwd = ctx.cwd } = this.relay.options;
    try {
      const args = ["policy", "show", "--phase", phaseKey, "--json"];
      const { stdout } = await this.pi.exec(binary(), args, { cwd, timeout: 2_000 });
      return /"(sessionUsd|dayUsd|limitShare)":/.test(stdout);
    } catch {
      return false;
    }
  }
}
