// Generated from docs/protocol.schema.json by ../generate-types.ts. Do not edit.

export type Line = (Envelope & Command) | Answer;
/**
 * Milliseconds since the Unix epoch.
 */
export type Timestamp = number;
/**
 * Names one agent's one context.
 */
export type SessionId = string;
/**
 * Anything that a host can send.
 */
export type Command =
  | (Recall & {
      type: "recall";
    })
  | (Query & {
      type: "recall";
    })
  | (HostHistory & {
      type: "sync";
    })
  | (Admit & {
      type: "admit";
    })
  /**
   * Asks which items the model is taken to see. It appends nothing.
   */
  | {
      type: "context";
    }
  | (Prompt & {
      type: "shadow";
    })
  | (Plan & {
      type: "plan";
    })
  | (PlanAnswer & {
      type: "plan_answer";
    })
  | (Refresh & {
      type: "instructions";
    })
  | Input;
export type Lines = string | [number, number];
/**
 * The host's name for something in the context. A result is named by its call.
 */
export type ItemId = string;
/**
 * One item of a history.
 */
export type HistoryItem = {
  /**
   * When it joined the history. By default, at the time of the `sync`.
   */
  at?: Timestamp | null;
} & HistoryItem1;
export type HistoryItem1 =
  | (Message & {
      type: "message";
    })
  | (ToolResult & {
      type: "tool_result";
    })
  /**
   * What the host's compaction left in place of the earlier items.
   */
  | {
      /**
       * Its name.
       */
      item: ItemId;
      /**
       * Its text.
       */
      text: string;
      type: "summary";
    };
/**
 * Who wrote a message.
 */
export type Role =
  /**
   * The person, or the agent that spawned this one.
   */
  | "user"
  /**
   * The model.
   */
  | "assistant"
  /**
   * The host or one of its extensions.
   */
  | "system";
/**
 * A number of model tokens. Arithmetic saturates, because the figures come from outside.
 */
export type Tokens = number;
/**
 * A non-negative number with six decimal places: a threshold, a price or an amount of money.
 *
 * It is written as a plain JSON number and held as an integer, so no decision rests on floating point.
 */
export type Decimal = number;
/**
 * A company that serves other makers' models at prices of its own.
 */
export type Seller =
  | "baseten"
  | "cerebras"
  | "cloudflare"
  | "databricks"
  | "fireworks"
  | "groq"
  | "novita"
  | "openrouter"
  | "ovhcloud"
  | "together";
/**
 * A service tier. Faster ones cost more.
 */
export type Tier =
  /**
   * The usual speed and price.
   */
  | "standard"
  /**
   * Slower and cheaper.
   */
  | "flex"
  /**
   * Anthropic's fast mode, and the tier that OpenAI calls `fast` or `priority`.
   */
  | "fast"
  /**
   * OpenAI's fastest tier.
   */
  | "ultrafast";
/**
 * How freely the host can rewrite one result.
 */
export type Layout =
  /**
   * Any text can take its place.
   */
  | "free"
  /**
   * The host numbers the lines itself, counting on from the first. `text` holds those numbers, and every
   * line of a replacement has one too, in unbroken order, so that kept lines keep their true numbers.
   */
  | "numbered"
  /**
   * The host cannot replace it on arrival.
   */
  | "fixed";
/**
 * How a model's window is known.
 */
export type Evidence =
  /**
   * The host reported it.
   */
  | "observed"
  /**
   * A setting gives it.
   */
  | "configured"
  /**
   * It was worked out from something else.
   */
  | "inferred"
  /**
   * It is not known.
   */
  | "unknown";
/**
 * What a segment is for.
 */
export type Kind =
  /**
   * The host's own instructions.
   */
  | "system"
  /**
   * The overall goal.
   */
  | "mission"
  /**
   * What to do now.
   */
  | "task"
  /**
   * Facts about the project.
   */
  | "workspace"
  /**
   * A failure's output.
   */
  | "diagnostic"
  /**
   * A tool's result.
   */
  | "tool"
  /**
   * Anything else.
   */
  | "other";
/**
 * How hard a model is asked to think.
 */
export type Level = "off" | "minimal" | "low" | "medium" | "high" | "xhigh" | "max";
/**
 * What came of a step that the host was asked to take.
 */
export type Outcome =
  /**
   * It has credentials for the candidate.
   */
  | "credentials"
  /**
   * It has none, or failed to get them.
   */
  | "no_credentials"
  /**
   * The model replied.
   */
  | "reply"
  /**
   * The reply ended early.
   */
  | "cut_off"
  /**
   * The provider asked to slow down.
   */
  | "rate_limited"
  /**
   * The account has nothing left.
   */
  | "out_of_quota"
  /**
   * The prompt does not fit the model.
   */
  | "too_long"
  /**
   * Any other error.
   */
  | "provider_error"
  /**
   * The user gave up.
   */
  | "cancelled";
/**
 * Something that happened in an agent's context.
 */
export type Input =
  | (Start & {
      type: "start";
    })
  | (Message & {
      type: "message";
    })
  | (ToolResult & {
      type: "tool_result";
    })
  | (Request & {
      type: "request";
    })
  | (Request & {
      type: "meter";
    })
  | (Compacted & {
      type: "compacted";
    })
  | (Dropped & {
      type: "dropped";
    })
  | (Rewind & {
      type: "rewind";
    })
  | (EffectsFailed & {
      type: "effects_failed";
    })
  | (SideRequest & {
      type: "side_request";
    })
  | (StopPointing & {
      type: "stop_pointing";
    })
  | (Rejected & {
      type: "rejected";
    });
/**
 * Something that a host is able to do for the governor.
 */
export type Ability =
  /**
   * Show other text in place of a new result.
   */
  | "replace"
  /**
   * Show other text in place of a result that the model has already seen.
   */
  | "evict"
  /**
   * Append a note.
   */
  | "steer"
  /**
   * Start a compaction.
   */
  | "compact"
  /**
   * Let the model ask for hidden text.
   */
  | "recall"
  /**
   * Show one outline in place of the older part of the context. It also needs `recall`.
   */
  | "condense"
  /**
   * Do that also inside a turn, and add the note that tells the model to go on.
   */
  | "condense_in_turn"
  /**
   * Ask the provider to cache the prompt, for as long as the governor says.
   */
  | "cache"
  /**
   * Show its own history again, without the edits so far, when an answer to `sync` no longer has them.
   */
  | "restore"
  /**
   * The same for the outline alone, in a host that stores the shortened results in place of its own.
   */
  | "restore_condensed"
  /**
   * Compact by itself once a prompt reaches its window between two turns, and only then. It also needs `restore`.
   */
  | "hand_back"
  /**
   * Compact by itself when the answer to `sync` has a `reportedSize`. It also needs `restore`.
   */
  | "report_size"
  /**
   * Take a note when it goes in circles, as a coding agent can. It also needs `steer`.
   */
  | "loop_note";
/**
 * Whether decisions are applied.
 */
export type Mode =
  /**
   * Decisions become effects.
   */
  | "govern"
  /**
   * Decisions are only recorded, as proposals.
   */
  | "shadow";
/**
 * Anything that a host can be asked to do.
 */
export type Effect =
  /**
   * The answer to `context`.
   */
  | {
      /**
       * The named items, in order.
       */
      items: Held[];
      type: "context";
    }
  | (Edits & {
      type: "show";
    })
  | (Compiled & {
      type: "manifest";
    })
  /**
   * Look for a model's credentials, keep them, and send `plan_answer`.
   */
  | {
      /**
       * The model.
       */
      planner: Planner;
      type: "check_credentials";
    }
  /**
   * Call a model outside the session, and send `plan_answer`.
   */
  | {
      /**
       * The model.
       */
      planner: Planner;
      /**
       * The one user message to send.
       */
      prompt: string;
      type: "call_model";
    }
  /**
   * The run has ended: compact like this, and send `compacted`.
   */
  | {
      /**
       * Where that tail begins.
       */
      firstKept?: ItemId | null;
      /**
       * False if what must be kept takes more than a third of the window.
       */
      fits: boolean;
      /**
       * The items that stay: the system prompt, the project instructions and the recent tail.
       */
      kept: ItemId[];
      /**
       * What stands for the part that goes.
       */
      summary: string;
      type: "planned";
      /**
       * Where the plan came from.
       */
      way: Way;
    }
  /**
   * The run has ended with nothing changed.
   */
  | {
      /**
       * Whether it was cancelled. If not, there was nothing to compact, because every line is protected or recent.
       */
      cancelled: boolean;
      type: "not_planned";
    }
  /**
   * Append project instructions as a user message. The context holds it already: report it as `dropped` if
   * that fails.
   */
  | {
      /**
       * Its name in the context.
       */
      item: ItemId;
      /**
       * The provenance to store with it; null if it only withdraws earlier instructions.
       */
      source: unknown;
      /**
       * The messages that no longer count. A host that edits history may drop them.
       */
      supersedes: ItemId[];
      /**
       * What the model reads.
       */
      text: string;
      type: "instructions";
    }
  /**
   * The answer to `admit`: do not make the request, and show this to the user.
   */
  | {
      /**
       * Why, and how to go on.
       */
      text: string;
      type: "refuse";
    }
  /**
   * The answer to `admit` if the request may be made, and the session has a budget.
   */
  | {
      /**
       * What is left, for a status line; null if no budget is in dollars.
       */
      text?: string | null;
      type: "budget";
    }
  /**
   * Tell the user, and not the model.
   */
  | {
      /**
       * What to say.
       */
      text: string;
      type: "notice";
    }
  | Effect2;
/**
 * What a note is for.
 */
export type NotePurpose =
  /**
   * It asks for a checkpoint.
   */
  | "checkpoint"
  /**
   * It tells the model to go on. It must begin a new turn, because the turn before it has lost its reasoning.
   */
  | "go_on"
  /**
   * It holds the project's instructions.
   */
  | "instructions"
  /**
   * It holds a text that the user wants kept.
   */
  | "kept"
  /**
   * It holds a hint of the user's.
   */
  | "hint"
  /**
   * It says that the budget is nearly spent.
   */
  | "budget"
  /**
   * It says that the agent is going in circles.
   */
  | "loop";
/**
 * A SHA-256, written in lower-case hex.
 */
export type Digest = string;
/**
 * Whether a segment would have been sent.
 */
export type Proposal =
  /**
   * It would.
   */
  | "included"
  /**
   * It would not.
   */
  | "excluded";
/**
 * Why a segment is included or excluded.
 */
export type Reason =
  /**
   * It is required, and all required segments fit.
   */
  | "required"
  /**
   * It is optional, and fits what was left.
   */
  | "within_shadow_budget"
  /**
   * It is optional, and does not fit what was left.
   */
  | "shadow_budget_exhausted"
  /**
   * It is required, and the required segments do not fit.
   */
  | "required_over_budget";
/**
 * Where a plan came from.
 */
export type Way =
  /**
   * A model's whole reply.
   */
  | "model"
  /**
   * The complete lines of a reply that was cut off.
   */
  | "recovered"
  /**
   * A model's reply left too much, and the plan that needs no model cut more.
   */
  | "topped_up"
  /**
   * The plan was made by fixed rules, without a model's reply.
   */
  | "deterministic";
/**
 * Something for the host to do.
 */
export type Effect2 =
  /**
   * Show other text: for the result just sent or, in answer to a request, for an old one.
   */
  | {
      /**
       * The result's call.
       */
      call: ItemId;
      /**
       * What recalls the original.
       */
      ref: string;
      /**
       * The text to show.
       */
      text: string;
      type: "replace";
    }
  /**
   * From now on, show one user message in place of every item but the system's and the kept ones, and send no
   * reasoning of the replies so far. It comes only in answer to a request.
   */
  | {
      /**
       * Inside a turn: a user message to add after the last result, which tells the model to go on.
       */
      goOn?: string | null;
      /**
       * The kept replies keep their reasoning after all, because this provider rejects a call without it.
       */
      keepsReasoning?: boolean;
      /**
       * The messages and calls that stay, in order.
       */
      kept: ItemId[];
      /**
       * The outline, which also takes the place of any earlier one.
       */
      text: string;
      type: "condense";
    }
  /**
   * Show the budget meter.
   */
  | {
      /**
       * Its text; null clears it.
       */
      text?: string | null;
      type: "status";
    }
  /**
   * Append a note to the conversation.
   */
  | {
      /**
       * The note.
       */
      text: string;
      type: "steer";
    }
  /**
   * Have the prompt cached for this long, from this request on.
   */
  | {
      /**
       * The lifetime.
       */
      seconds: number;
      type: "cache";
    }
  /**
   * Start a compaction.
   */
  | {
      type: "compact";
    }
  /**
   * Give the agent the text that it recalled.
   */
  | {
      /**
       * What to tell the agent with it: that its file has changed since, or that its branch was rewound.
       */
      note?: string | null;
      /**
       * The text.
       */
      text: string;
      type: "recalled";
    };

/**
 * The fields that every line has, beside its `id`.
 */
export interface Envelope {
  /**
   * When it happened. By default, now.
   */
  at?: Timestamp | null;
  /**
   * An input that repeats an earlier key with equal content gets the recorded effects, and appends nothing.
   */
  key?: string | null;
  /**
   * The session. Only a `recall` by `ref` may omit it.
   */
  session?: SessionId | null;
  type: string;
}
/**
 * A request for hidden text.
 */
export interface Recall {
  /**
   * Which lines, from 1: `"7-20"` or `[7, 20]`. By default the whole original.
   */
  lines?: Lines | null;
  /**
   * The ref in a marker.
   */
  ref: string;
}
/**
 * A model's search in the text that has left its context.
 */
export interface Query {
  /**
   * The words that a line must hold, in any order and any letter case.
   */
  query: string;
}
/**
 * A host's whole history. The governor works out what has joined or left the context since the last time.
 */
export interface HostHistory {
  /**
   * If given, `history` has only what follows this item, and all up to it is as it was.
   */
  after?: ItemId | null;
  /**
   * The items in order, each with a name of its own. A result may hold its original or its shortened text.
   */
  history: HistoryItem[];
  /**
   * The model call that the host is about to make with this history, if it is about to make one.
   */
  request?: Request | null;
}
/**
 * A prompt, a note from the host, or the model's reply.
 */
export interface Message {
  /**
   * The tool calls of a reply.
   */
  calls?: Call[];
  /**
   * The reply was billed at the provider's price for fast mode.
   */
  fast?: boolean;
  /**
   * The calls in a reply that the provider has run itself, such as a web search.
   */
  hostedCalls?: HostedCall[];
  /**
   * All of those images as data URLs, one to a line. With this, they can leave the context and be recalled.
   */
  imageData?: string | null;
  /**
   * How many images or other attachments come with the text.
   */
  images?: number;
  /**
   * It was copied from another session, as in a fork, so its usage is not counted.
   */
  inherited?: boolean;
  /**
   * A name by which later inputs can refer to it.
   */
  item?: ItemId | null;
  /**
   * The model that wrote a reply.
   */
  model?: string | null;
  /**
   * It holds something that the other fields do not, so it must never leave the context.
   */
  mustStay?: boolean;
  /**
   * This reply is invalid without its reasoning, so the host cannot leave that out.
   */
  needsReasoning?: boolean;
  /**
   * Earlier items that it is invalid without, or that are invalid without it. They leave or stay together.
   */
  pairedWith?: ItemId[];
  /**
   * The size of the reasoning that a reply carries into later requests, if the host knows it.
   */
  reasoningBytes?: number;
  /**
   * The provider's id for a reply. Reports count a request once, however many sessions hold its id.
   */
  responseId?: string | null;
  /**
   * Who wrote it.
   */
  role: Role;
  /**
   * Its text, without calls or reasoning.
   */
  text: string;
  /**
   * This message of the system is only about the calls before it, as a hook's is. It leaves when they do.
   */
  transient?: boolean;
  /**
   * What the provider billed for a reply.
   */
  usage?: Usage | null;
}
/**
 * A tool call in a reply.
 */
export interface Call {
  /**
   * The call's id.
   */
  call: ItemId;
  /**
   * The arguments.
   */
  input?: unknown;
  /**
   * The tool's name.
   */
  tool: string;
}
/**
 * A call that the provider has run itself.
 */
export interface HostedCall {
  /**
   * The arguments. They are null if an earlier reply made the call.
   */
  input?: unknown;
  /**
   * What it returned, if this reply has that.
   */
  output?: string | null;
  /**
   * The tool's name.
   */
  tool: string;
}
/**
 * The tokens of one request, as the provider reported them. The three input figures are disjoint.
 */
export interface Usage {
  /**
   * Prompt tokens read from the cache.
   */
  cacheRead?: Tokens;
  /**
   * Prompt tokens written to the cache.
   */
  cacheWrite?: Tokens;
  /**
   * The part of `cacheWrite` that has the long lifetime: an hour at Anthropic, and 12 hours at OpenAI.
   */
  cacheWrite1h?: Tokens;
  /**
   * The price in US dollars, if the host knows it.
   */
  cost?: Decimal;
  /**
   * The part of `output` that is generated images, which cost more.
   */
  imageOutput?: Tokens;
  /**
   * Prompt tokens that were neither read from the cache nor written to it.
   */
  input?: Tokens;
  /**
   * Tokens of the reply, with its reasoning.
   */
  output?: Tokens;
  /**
   * Whether the request had to be served in one region, which costs more.
   */
  regional?: boolean;
  /**
   * Who served the request, if that was not the model's maker.
   */
  seller?: Seller | null;
  /**
   * The service tier that answered.
   */
  tier?: Tier;
  /**
   * Web searches that the provider made and bills.
   */
  webSearches?: number;
}
/**
 * A tool's result, as the model would see it.
 */
export interface ToolResult {
  /**
   * The id of the call that it answers.
   */
  call: ItemId;
  /**
   * A program that the model wrote made the call. The result goes to that program, so it is never shortened.
   */
  forProgram?: boolean;
  /**
   * All of those images as data URLs, one to a line. With this, they can leave the context and be recalled.
   */
  imageData?: string | null;
  /**
   * How many images come with the text. A result with any is never shortened.
   */
  images?: number;
  /**
   * The model has seen it already, as in a fork, so it joins the context as it is.
   */
  inherited?: boolean;
  /**
   * The call's arguments.
   */
  input?: unknown;
  /**
   * The tool failed.
   */
  isError?: boolean;
  /**
   * How freely the host can rewrite it.
   */
  layout?: Layout;
  /**
   * The host's notes that follow `text`, and that it shows with any replacement too. The result then keeps its place.
   */
  reminders?: string;
  /**
   * The result's text.
   */
  text: string;
  /**
   * The tool's name.
   */
  tool: string;
}
/**
 * A model request that is about to be sent.
 */
export interface Request {
  /**
   * For how many seconds the host would have the prompt cached. It is left out if the host asks for no caching.
   */
  cacheSeconds?: number | null;
  /**
   * The size of the prompt, if known.
   */
  contextTokens?: Tokens | null;
  /**
   * The size at which the host would compact by itself, if known.
   */
  contextWindow?: Tokens | null;
  /**
   * The model goes on with a reply that has not ended, as when a call of the provider's own is waiting. No text can
   * be added to such a request.
   */
  continuesReply?: boolean;
  /**
   * The model that it goes to. Empty or null if the host does not know.
   */
  model: string | null;
  /**
   * What is known of the model. If the host leaves it out, it is looked up in the catalogue of models.
   */
  profile?: ModelProfile | null;
}
/**
 * A model's entry in the catalogue. Prices are multiples of plain input.
 *
 * The default is the safe guess for a model that nobody knows.
 */
export interface ModelProfile {
  /**
   * Whether an edit of the history invalidates the reasoning after it.
   */
  bindsReasoning?: boolean;
  /**
   * The price of a token read from the cache.
   */
  cacheRead?: Decimal;
  /**
   * How long an unused cache lives, in seconds, if the provider states that.
   */
  cacheSeconds?: number | null;
  /**
   * The price of a token that the provider reports as written to the cache.
   */
  cacheWrite?: Decimal;
  /**
   * The longer lifetime that a request can ask for, if there is one.
   */
  longCacheSeconds?: number | null;
  /**
   * The price of a token written for the long lifetime.
   */
  longCacheWrite?: Decimal;
  /**
   * Whether the provider rejects a tool call whose reasoning was removed.
   */
  needsReasoning?: boolean;
  /**
   * The price of a token of output.
   */
  output?: Decimal;
  /**
   * The most tokens that a request can hold, if that is known.
   */
  window?: Tokens | null;
}
/**
 * Asks whether a request may be made. It is sent after the results that the request will hold, and before `request`.
 */
export interface Admit {
  /**
   * The host reports that model's cost itself, so the governor needs no price for it.
   */
  hasPrice?: boolean;
  /**
   * The host would make the request for itself, as for a summary.
   */
  isSideRequest?: boolean;
  /**
   * On a subscription, how much of its fullest limit is used, from 0 to 1.
   */
  limitUsed?: Decimal | null;
  /**
   * The model that it would go to.
   */
  model?: string;
}
/**
 * A prompt in segments, with the budget to try on it.
 */
export interface Prompt {
  /**
   * The agent program that sends the prompt.
   */
  adapter: string;
  /**
   * The model that receives it.
   */
  model?: string | null;
  /**
   * How the window is known.
   */
  modelWindowEvidence?: Evidence;
  /**
   * The model's context window, if known.
   */
  modelWindowTokens?: number | null;
  /**
   * When it was captured, in milliseconds since the Unix epoch.
   */
  nowMs: number;
  /**
   * The run or session that the prompt belongs to.
   */
  runId: string;
  /**
   * The prompt's parts, in order.
   */
  segments: TextSegment[];
  /**
   * The most tokens that the proposal may keep.
   */
  shadowBudgetTokens: number;
  /**
   * The task within the run.
   */
  taskId?: string | null;
}
/**
 * A part of a prompt, with its text.
 */
export interface TextSegment {
  /**
   * What it is for.
   */
  kind: Kind;
  /**
   * It is chosen ahead of all optional segments.
   */
  required: boolean;
  /**
   * Its name, unique in the prompt.
   */
  segmentId: string;
  /**
   * Its text.
   */
  text: string;
}
/**
 * Begins a planner run over the context as it stands. A run that is still waiting is given up.
 */
export interface Plan {
  /**
   * The host's window. A summary may take a third of it.
   */
  contextWindow?: Tokens | null;
  /**
   * The models to borrow, in place of those of the policy.
   */
  fallbackModels?: string[] | null;
  /**
   * The size of the tail that stays as it is. By default a quarter of the context, up to 20,000.
   */
  keepRecentTokens?: Tokens | null;
  /**
   * The session's model, at the session's level.
   */
  planner: Planner;
  /**
   * The provider for an entry that names none. By default the session's.
   */
  preferredProvider?: string | null;
  /**
   * The host's models. Only borrowing needs them.
   */
  registry?: Registry;
  /**
   * It is recorded, and changes no choice.
   */
  selectedModelId?: string | null;
  /**
   * The items that stay outside the summary. By default the system messages that open the context.
   */
  standing?: ItemId[] | null;
  /**
   * The size that the summary aims at. By default a quarter of what it replaces, up to 20,000.
   */
  targetTokens?: Tokens | null;
}
/**
 * A model and the level for one request. It is only a value, so borrowing it changes no session.
 *
 * It displays as the attempt's key, `provider/model:level`.
 */
export interface Planner {
  /**
   * The level that the request carries.
   */
  level?: Level | null;
  /**
   * The model's id.
   */
  model: string;
  /**
   * Who serves the model.
   */
  provider: string;
}
/**
 * The host's models at one moment.
 */
export interface Registry {
  /**
   * The providers that have credentials configured. Whether those work is asked later.
   */
  configuredProviders?: string[];
  /**
   * The models.
   */
  models?: Model[];
}
/**
 * A model that the host knows.
 */
export interface Model {
  /**
   * Its id at that provider.
   */
  id: string;
  /**
   * Who serves it.
   */
  provider: string;
}
/**
 * The host's answer to `check_credentials` or `call_model`. In the journal, `text` is a [`TextRef`].
 */
export interface PlanAnswer {
  /**
   * What came of it.
   */
  outcome: Outcome;
  /**
   * The host's models, if they may have changed.
   */
  registry?: Registry | null;
  /**
   * The model's reply, for `reply` and `cut_off`.
   */
  text?: string | null;
}
/**
 * Asks for the project instructions, unless the model has them as they are now. A host sends it before a prompt
 * and after each batch of results.
 */
export interface Refresh {
  /**
   * The text of the files that the host has given the model by itself, by path.
   */
  given?: {
    [k: string]: string;
  };
  /**
   * The successful calls that other tools have made since the last time, whose results are no items.
   */
  nested?: Nested[];
  /**
   * The host's own snapshot, or null for none. If it is left out, the files are read from disk.
   */
  snapshot?: Supplied | null;
  /**
   * The messages in the context that the host has stored as snapshots. Nothing in them is trusted.
   */
  stored?: Stored[];
}
/**
 * A call that another tool made.
 */
export interface Nested {
  /**
   * Its id.
   */
  call: ItemId;
  /**
   * The arguments.
   */
  input?: unknown;
  /**
   * The call that made it.
   */
  parent: ItemId;
  /**
   * The tool's name.
   */
  tool: string;
}
/**
 * A snapshot of the host's own making.
 */
export interface Supplied {
  /**
   * `{"type":"project-instructions","files":[…]}`.
   */
  source: unknown;
  /**
   * What the model reads.
   */
  text: string;
}
/**
 * A message that the host has stored as a snapshot.
 */
export interface Stored {
  /**
   * The message.
   */
  item: ItemId;
  /**
   * The `source` that is stored with it.
   */
  source?: unknown;
}
/**
 * Begins a session, or resumes one with the same id.
 */
export interface Start {
  /**
   * Whether a person is at the keyboard, if the host knows. It is false for a sub-agent or a headless run.
   */
  attended?: boolean | null;
  /**
   * What the host is able to do. It gets no other effect. A name that this version does not know is ignored.
   */
  can: (Ability | string)[];
  /**
   * The project's folder.
   */
  cwd?: string | null;
  /**
   * The session is no sub-agent of its `parent`, so `off` and `forget` of the parent leave it alone.
   */
  fork?: boolean;
  /**
   * The agent program, such as `pi` or `claude-code`.
   */
  host: string;
  /**
   * By default `govern`, or on resume what it was before.
   */
  mode?: Mode | null;
  /**
   * The session that spawned or forked this one. It is only a link: the context starts empty.
   */
  parent?: SessionId | null;
  /**
   * The key into the policy table, as `persona/phase`.
   */
  phase?: string | null;
  /**
   * The shell command that recalls text, if the model has no tool named `recall`.
   */
  recallCommand?: string | null;
}
/**
 * A compaction: the context is now the summary, followed by the kept items.
 */
export interface Compacted {
  /**
   * A name by which later inputs can refer to the summary.
   */
  item?: ItemId | null;
  /**
   * The items that stay.
   */
  kept?: ItemId[];
  /**
   * The text that stands for what went. It may be empty.
   */
  summary?: string;
}
/**
 * Items that the model no longer sees.
 */
export interface Dropped {
  /**
   * The items. Unknown ones are passed over.
   */
  items: ItemId[];
}
/**
 * A move to another branch of the conversation.
 */
export interface Rewind {
  /**
   * The last item of the context to go back to; null for the empty context.
   */
  item: ItemId | null;
  /**
   * The edits that were made for the next request after that item stay, so that the prompt cache still holds them.
   */
  keepEdits?: boolean;
}
/**
 * Effects that the host did not apply, or gave up waiting for.
 */
export interface EffectsFailed {
  /**
   * The results whose latest `replace` was not applied.
   */
  calls?: ItemId[];
  /**
   * The latest `compact` did not start a compaction.
   */
  compact?: boolean;
  /**
   * The latest `condense` was not applied.
   */
  condense?: boolean;
  /**
   * The latest `steer` note was not appended.
   */
  steer?: boolean;
}
/**
 * A billed request that adds nothing to the context.
 */
export interface SideRequest {
  /**
   * It is the reply to an earlier `request`, which came too late to join the context. The two count as one request.
   */
  late?: boolean;
  /**
   * The model that answered it.
   */
  model: string;
  /**
   * The provider's id for the reply. Reports count a request once, however many sessions hold its id.
   */
  responseId?: string | null;
  /**
   * What the provider billed.
   */
  usage: Usage;
}
/**
 * From now on, no marker may refer to an earlier item. Those items stay in the context.
 */
export interface StopPointing {
  [k: string]: never;
}
/**
 * The provider refused the latest request as invalid.
 */
export interface Rejected {
  /**
   * It failed with a server's error that gives no cause. Some gateways report an invalid request in this way.
   */
  serverError?: boolean;
  /**
   * The provider said that its reasoning is bound to another history.
   */
  staleReasoning?: boolean;
  /**
   * The provider said that the request is too large.
   */
  tooLong?: boolean;
}
/**
 * One line of output.
 */
export interface Answer {
  effects: Effect[];
  error?: Complaint | null;
  /**
   * The `id` of the input, whatever it was.
   */
  id: unknown;
}
/**
 * An item that the model is taken to see.
 */
export interface Held {
  /**
   * Its name.
   */
  item: ItemId;
  /**
   * The hash of the text that the model sees.
   */
  sha256: string;
  /**
   * Whether that text is a shortened one, from a `replace` effect.
   */
  shortened: boolean;
}
/**
 * Everything in which the model's context is to differ from the host's history.
 */
export interface Edits {
  /**
   * Only the tools and the system prompt are to be cached.
   */
  cacheOnlySystem?: boolean;
  /**
   * For how many seconds the prompt is to be cached, if that is longer than the host asks for.
   */
  cacheSeconds?: number | null;
  /**
   * The governor's notes to the model.
   */
  notes: PlacedNote[];
  /**
   * The outline that stands for the older part of the history, if there is one.
   */
  outline?: Outline | null;
  /**
   * The results that are shown with other text.
   */
  replaced: ShortenedResult[];
  /**
   * The size of the host's own history, if that is about to outgrow the window. The host is to compact it.
   */
  reportedSize?: Tokens | null;
  /**
   * The replies that are shown without their reasoning.
   */
  withoutReasoning: ItemId[];
}
/**
 * A note for the model, and where it stands.
 */
export interface PlacedNote {
  /**
   * The prompt, result or summary that it follows; null if there is none before it.
   */
  after?: ItemId | null;
  /**
   * What it is for.
   */
  purpose: NotePurpose;
  /**
   * Its text.
   */
  text: string;
}
/**
 * The outline of a condensed history.
 */
export interface Outline {
  /**
   * The items that it stands for. They are left out.
   */
  hidden: ItemId[];
  /**
   * Its text, which is shown as a user message where the conversation begins.
   */
  text: string;
}
/**
 * A result that is shown with other text.
 */
export interface ShortenedResult {
  /**
   * Its call.
   */
  call: ItemId;
  /**
   * The ref of the original: the first twelve hex digits of its SHA-256.
   */
  ref: string;
  /**
   * The text to show.
   */
  text: string;
}
/**
 * A manifest with its receipt.
 */
export interface Compiled {
  /**
   * The manifest.
   */
  manifest: Manifest;
  /**
   * Its receipt.
   */
  receipt: Receipt;
}
/**
 * What the budget would have kept of one prompt, segment by segment.
 */
export interface Manifest {
  /**
   * The size of all segments.
   */
  actualEstimatedTokens: number;
  /**
   * Identifies the prompt by its segments' ids and hashes.
   */
  actualPromptHash: Digest;
  /**
   * The agent program.
   */
  adapter: string;
  /**
   * The time in UTC, as `2023-11-14T22:13:20.000Z`.
   */
  capturedAt: string;
  /**
   * Equal for equal input, whatever the run.
   */
  compilerInputHash: Digest;
  /**
   * One for each segment, in the prompt's order.
   */
  decisions: Decision[];
  /**
   * Covers every field but itself and the id.
   */
  manifestHash: Digest;
  /**
   * `runId:compilerInputHash:capturedAt`.
   */
  manifestId: string;
  mode: string;
  /**
   * The model.
   */
  model?: string | null;
  /**
   * How the window is known.
   */
  modelWindowEvidence: Evidence;
  /**
   * The model's context window, if known.
   */
  modelWindowTokens?: number | null;
  /**
   * The size of the included segments.
   */
  proposedEstimatedTokens: number;
  /**
   * The required segments alone exceed the budget.
   */
  requiredOverBudget: boolean;
  /**
   * The run or session.
   */
  runId: string;
  schemaVersion: string;
  /**
   * The budget that was tried.
   */
  shadowBudgetTokens: number;
  /**
   * The task within the run.
   */
  taskId?: string | null;
}
/**
 * What the budget would have done with one segment.
 */
export interface Decision {
  actuallyIncluded: boolean;
  /**
   * The SHA-256 of the segment's text.
   */
  contentHash: Digest;
  /**
   * The text's UTF-8 length divided by 4, rounded up.
   */
  estimatedTokens: number;
  /**
   * What the segment is for.
   */
  kind: Kind;
  /**
   * Whether it would have been sent.
   */
  proposedDecision: Proposal;
  /**
   * Why.
   */
  reason: Reason;
  /**
   * The segment's name.
   */
  segmentId: string;
}
/**
 * A manifest's totals, for a ledger.
 */
export interface Receipt {
  /**
   * The size of all segments.
   */
  actualEstimatedTokens: number;
  /**
   * The agent program.
   */
  adapter: string;
  /**
   * How many segments the prompt has.
   */
  candidateCount: number;
  /**
   * The manifest's `capturedAt`.
   */
  createdAt: string;
  event: string;
  /**
   * How many would not.
   */
  excludedCount: number;
  /**
   * How many of them would have been sent.
   */
  includedCount: number;
  /**
   * The hash of the manifest.
   */
  manifestHash: Digest;
  /**
   * The id of the manifest.
   */
  manifestId: string;
  mode: string;
  /**
   * The model.
   */
  model?: string | null;
  /**
   * How the window is known.
   */
  modelWindowEvidence: Evidence;
  /**
   * The model's context window, if known.
   */
  modelWindowTokens?: number | null;
  /**
   * The size of the included segments.
   */
  proposedEstimatedTokens: number;
  /**
   * The required segments alone exceed the budget.
   */
  requiredOverBudget: boolean;
  resource: string;
  /**
   * The run or session.
   */
  runId: string;
  schemaVersion: string;
  /**
   * The task within the run.
   */
  taskId?: string | null;
}
/**
 * Why a line could not be handled. It appended nothing.
 */
export interface Complaint {
  code: string;
  message: string;
}
