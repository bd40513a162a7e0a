// The part of the governor's protocol that pi uses.

import type { ModelThinkingLevel } from "@earendil-works/pi-ai";

export type Input = { type: string; [field: string]: unknown };
export type Planner = { provider: string; model: string; level?: ModelThinkingLevel };
export type Held = { item: string; sha256: string; shortened?: boolean };
export type Effect =
  | { type: "replace"; call: string; text: string }
  | { type: "status"; text: string | null }
  | { type: "steer" | "recalled" | "notice"; text: string }
  | { type: "compact" }
  | { type: "context"; items: Held[] }
  | { type: "instructions"; item: string; text: string; source: unknown }
  | { type: "check_credentials"; planner: Planner }
  | { type: "call_model"; planner: Planner; prompt: string }
  | { type: "planned"; summary: string; firstKept?: string; fits: boolean };
export type Send = (input: Input) => Promise<Effect[]>;
export type Answer = { effects: Effect[]; error?: { code: string; message: string } };

/** The governor works, but turned this input down. */
export class Refused extends Error {}

export function all<T extends Effect["type"]>(effects: Effect[], type: T): (Effect & { type: T })[] {
  return effects.filter((effect): effect is Effect & { type: T } => effect.type === type);
}

/** The input that reports these effects as not applied. */
export function notApplied(effects: Effect[]): Input {
  const has = (type: Effect["type"]) => all(effects, type).length > 0;
  const calls = all(effects, "replace").map(({ call }) => call);
  return { type: "effects_failed", calls, steer: has("steer"), compact: has("compact") };
}
