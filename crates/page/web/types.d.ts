// The data that the Rust side sends. Each type has the name of the struct that it is written from, where there is one.

/** A place on the page, as its address spells it. */
type Place = Partial<Record<PlaceKey, string>>;
/** A place that is yet to be written into an address. */
type NewPlace = Partial<Record<PlaceKey, string | number | undefined>>;
type PlaceKey =
  | ("session" | "prompt" | "request" | "event" | "of" | "nth" | "rule" | "filter")
  | ("day" | "project" | "host" | "find" | "rows" | "part" | "all");

type Child = string | number | Node | Child[];

interface Link {
  session?: string;
  event?: number;
  part?: string;
  prompt?: number;
  host?: string;
}

interface Row extends Link {
  cells: string[];
  share?: number;
  remark?: Link & { text: string };
}

interface Table {
  key: string;
  title: string;
  columns: string[];
  rows: Row[];
}

interface Headline {
  name: string;
  figure: string;
  detail: string;
  isSaving?: boolean;
}

interface Advice extends Link {
  figure: string;
  evidence: string;
  action: string;
}

interface Summary {
  title: string;
  about: string;
  findings: Advice[];
  headlines: Headline[];
  tables: Table[];
  notes: (string | Child[])[];
}

type Day = [
  day: string | null,
  requests: number,
  usd: number | null,
  isIncomplete: boolean,
  sent: number,
  cached: number,
];

interface Listed {
  id: string;
  title: string | null;
  project: string | null;
  host: string;
  model: string;
  level: string;
  liveAt?: number;
  parent?: string;
  isOff?: boolean;
  days: Day[];
  parts: Record<string, number>;
}

interface Index {
  summary: Summary;
  zone: string;
  sessions: Listed[];
  notices: string[];
  isPartial?: boolean;
}

interface FailedCall {
  session: string;
  event: number;
  call: string | null;
  reason: string | null;
  succeededLater: boolean;
}

interface PricedTrouble {
  session: string;
  events: number[];
  usd: number | null;
  description: string;
}

interface ToldPrompt {
  session: string;
  prompt: number;
  event: number;
  text: string | null;
  requests: number;
  cost: string;
  duration: string;
  isDearest: boolean;
  files: string[];
  lastEdits: [session: string, event: number][];
  failures: FailedCall[];
  troubles: PricedTrouble[];
  subAgents: string[];
  ended: string;
  reply: string | null;
  replyEvent: number | null;
}

type ChartedRequest = [
  number: number,
  seq: number,
  untouched: number[],
  governed: number[] | null,
  marks: Mark[],
];
type Mark =
  "compaction" | "condensing" | "eviction" | "steer" | "loop" | "cacheBreak" | "recall" | "off" | "on";
type Side = "untouched" | "governed";
type TextKind = "prompt" | "reply" | "call" | "result" | "system" | "summary";
type LineRange = [first: number, last: number];

interface Shown {
  seq: number;
  kind: TextKind | null;
  resultSeq?: number;
  rule: string | null;
  reason: string | null;
  tool: string | null;
  label: string | null;
  before: number;
  after: number;
  original?: string;
  shown?: string;
  ref?: string;
  gaps?: LineRange[];
  left?: [seq: number, rule: string][];
  hiddenBy?: string;
  isQuoted?: boolean;
  isGone?: boolean;
}

interface Details {
  listed: Listed;
  summary: Summary;
  story: ToldPrompt[];
  switches: [seq: number, isOn: boolean][];
  lastEvent: number;
  wasGoverned: boolean;
  estimated: Side[];
  requests: ChartedRequest[];
  entries: Shown[];
  explanations: Record<string, string>;
  status?: string;
  controls?: { kept: string[]; isOff: boolean };
}

// What the page makes of that data.

/** What one session spent on one day. */
interface Cell {
  session: Listed;
  project: string;
  host: string;
  day: string;
  requests: number;
  usd: number | null;
  isIncomplete: boolean;
  sent: number;
  cached: number;
}

/** The cells that have one `name` in common, added up. */
interface Sum<Name> {
  name: Name;
  cells: Cell[];
  usd: number | null;
  cost: string;
  requests: number;
  sent: number;
  cached: number;
}

/** A row as it is drawn. */
interface Line {
  name: string;
  figures: Child[];
  place: NewPlace;
  hint?: Child;
  share?: number;
  /** The colour that stands for it in a chart. */
  colour?: string;
  isCurrent?: boolean;
}

/** A request on the chart. */
interface Point {
  number: number;
  /** The event of its reply, and that of the reply before it. */
  seq: number;
  after: number;
  untouched: number[];
  governed: number[];
  marks: Mark[];
  cacheBreak: string;
  isOff: boolean;
}

interface Entry extends Shown {
  why: string;
  /** Tells apart the entries of one event. */
  nth: number | undefined;
  hasFailed: boolean;
}

interface Session extends Details {
  id: string;
  entries: Entry[];
  /** Only the journal has changed since it was last drawn, so the reader's place must stay. */
  isUpdate: boolean;
}
