// Helpers for the governor's protocol. Its types, in `schema.d.ts`, are generated.

import type { Command, Effect } from "./schema.js";

export type Send = (input: Command) => Promise<Effect[]>;

/** The governor works, but refused this input. */
export class Refused extends Error {}

/** The effects of one type. */
export function all<T extends Effect["type"]>(effects: Effect[], type: T): (Effect & { type: T })[] {
  return effects.filter((effect): effect is Effect & { type: T } => effect.type === type);
}

/** The input that reports these effects as not applied. */
export function notApplied(effects: Effect[]): Command {
  const has = (type: Effect["type"]) => all(effects, type).length > 0;
  const calls = all(effects, "replace").map(({ call }) => call);
  return { type: "effects_failed", calls, steer: has("steer"), compact: has("compact") };
}
