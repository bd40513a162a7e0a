// The page's terms, each with the sentence that stands beside it.

/** The parts of a prompt, in the order of the data, which is from the bottom of the chart to its top. */
export const KINDS = {
  start: ["Fixed start", "system prompt, tools and instruction files that the transcript does not show"],
  definitions: ["Tool definitions", "as the proxy recorded them"],
  instructions: ["System, instructions", "the recorded text before the first prompt"],
  prompts: ["Prompts", "with the host's notes and summaries"],
  replies: ["Replies and calls", "the model's text and its calls' arguments"],
  reasoning: ["Carried reasoning", "earlier output beyond the visible text"],
  results: ["Tool results", "what the tools returned"],
  attachments: ["Attachments, other", "images, and the rest of what the provider counted"],
  governor: ["Outlines, notes, recalls", "what the governor adds"],
  side: ["Side requests", "titles, summaries and advisors"],
};

export const MARKS = {
  compaction: ["◆", "the host compacted"],
  condensing: ["■", "old turns became an outline"],
  eviction: ["▼", "old results became stubs"],
  steer: ["▲", "the agent was asked for a checkpoint"],
  cacheBreak: ["✕", "the cache broke"],
  recall: ["●", "hidden text came back"],
};

/** The list that each part of a prompt opens, the largest first, and the kinds of text in it. */
export const LARGEST = {
  replies: ["largest replies and calls", ["reply", "call"]],
  results: ["largest results", ["result"]],
  prompts: ["largest prompts", ["prompt", "summary"]],
  instructions: ["largest system texts", ["system"]],
  definitions: ["largest system texts", ["system"]],
};

/** What a text is called once a rule has taken it out of the context. */
export const LEFT = { evict: "evicted", condense: "condensed" };

/** What a file lacks of a session at each level. */
export const LACKS = {
  decisions: "the texts of its decisions",
  chart: "its decisions",
  tables: "its chart and its decisions",
  listed: "all its details",
};

/** By a table's key, or a headline's name. */
export const ABOUT = {
  kinds: "The tokens of all requests by what they are, estimated from the text.",
  tools: "What it cost to carry each tool's results, and their share of all tokens sent.",
  rules: "Removed: the text that a rule took out. Not sent: the same, counted once for each later request.",
  breaks:
    "Requests that did not find a quarter or more of the previous prompt in the cache, and paid for it again.",
  sessions: "Peak: the largest prompt. Saving: the share of the bill that the policy saves or would save.",
  costliest: "A result is sent again with every later request, so an early one costs most.",
  largest: "The size of a result when it arrived.",
  repeats: "Files that were read, and commands that were run, more than once in a session.",
  Bill: "A cached token costs a fraction of a new one.",
  Requests: "Each counts once, however many files repeat it.",
  "Peak context": "The largest prompt, in tokens.",
  "Cache hits": "A broken cache is written again at full price.",
  Saved: "A recall is a request for hidden text.",
  "Would save": "Missed: replies that needed hidden text. Blind: text that the model never saw.",
  "Cache rule":
    "What the governor saved by turning caching on or choosing its lifetime. A long lifetime is a bet on pauses, so this can be negative.",
  Worst: "The session that gains least from the governor. A negative share means that it costs more.",
  "Asked again": "What the agent really did about hidden text.",
};
