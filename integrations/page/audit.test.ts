// The page of `governor audit --html`, in real Chromium.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { pathToFileURL } from "node:url";
import type { Page } from "playwright-core";
import { Sandbox } from "../harness/sandbox.ts";
import { CONDENSE_EAGERLY, EVICT_EAGERLY } from "../proxy/harness.ts";
import { follow, pane, visit } from "./browser.ts";

const MARKUP = `</script><script>window.ran = true</script><img src="http://127.0.0.1:9/x" onerror="window.ran = true"><!--`;

interface Read {
  path: string;
  text: string;
  tool?: string;
  /** The call's arguments, if they are not just the path. */
  input?: object;
  /** The agent then ends its turn, and the user goes on. */
  endsTurn?: boolean;
  isError?: boolean;
}

/** A file of distinct lines. */
const source = (name: string, lines = 40) =>
  Array.from({ length: lines }, (_, n) => `let ${name}_${n} = compute(${n}); // a made-up line\n`).join("");

const NEXT_TURN = [
  { type: "message", message: { role: "assistant", content: [{ type: "text", text: "Done." }] } },
  { type: "message", message: { role: "user", content: "Go on." } },
];

/** A made-up pi transcript with one read in each reply, and a compaction after every hundredth. */
function transcript(
  id: string,
  reads: Read[],
  model = "made-up",
  day = "2026-03-01",
  cwd = "/project",
): string {
  const timestamp = `${day}T10:00:00.000Z`;
  const entries = reads.flatMap(({ path, text, tool = "read", input = { path }, endsTurn, isError }, n) => {
    const usage = { input: 500, output: 20, cacheRead: 1000 + 500 * (n % 100), cacheWrite: 0 };
    const call = { type: "toolCall", id: `c${n}`, name: tool, arguments: input };
    const result = {
      role: "toolResult",
      toolCallId: call.id,
      toolName: tool,
      content: [{ type: "text", text }],
      isError,
    };
    return [
      { type: "message", message: { role: "assistant", model, content: [call], usage } },
      { type: "message", message: result },
      ...(endsTurn ? NEXT_TURN : []),
      ...(n % 100 === 99 ? [{ type: "compaction", summary: "So far, so good." }] : []),
    ];
  });
  const chained = entries.map((entry, n) => ({
    ...entry,
    id: `e${n}`,
    parentId: n ? `e${n - 1}` : null,
    timestamp,
  }));
  const header = { type: "session", version: 3, id, timestamp, cwd };
  return [header, ...chained].map((line) => `${JSON.stringify(line)}\n`).join("");
}

interface Options {
  flags?: string[];
  policy?: string;
  isPhone?: boolean;
}

/** Audits transcripts and opens the page. */
async function open(t: TestContext, transcripts: string[], { flags = [], policy, isPhone }: Options = {}) {
  const sandbox = new Sandbox(t);
  if (policy) flags = [...flags, "--policy", sandbox.write("policy.toml", policy)];
  const files = transcripts.map((content, n) => sandbox.write(`${n}.jsonl`, content));
  const file = join(sandbox.project, "audit.html");
  await sandbox.governor("audit", ...files, "--html", file, ...flags);

  const page = await visit(t, pathToFileURL(file).href, isPhone);
  return { page, sandbox, html: readFileSync(file, "utf8") };
}

const text = async (page: Page, selector: string) => (await page.locator(selector).textContent()) ?? "";
const rows = (page: Page) => page.getByRole("listbox").getByRole("option");

/** Two files, each read twice. */
const REREADS = ["alpha", "beta", "alpha", "beta"].map((name) => ({
  path: `${name}.rs`,
  text: source(name),
}));

test("markup and script in a transcript stay text", async (t) => {
  const read = { path: "<b>x</b><script>window.ran = true</script>", text: `${MARKUP}\n${source("a")}` };
  const reads = [read, { path: "b", text: source("b"), tool: MARKUP }, read];
  const { page } = await open(t, [transcript(MARKUP, reads, MARKUP)]);

  assert.equal(await page.getByRole("heading", { level: 1 }).textContent(), `Session ${MARKUP}`);
  assert.equal(await pane(page, "Original"), read.text);
  assert.match((await pane(page, "Proposed")) ?? "", /left out.*<b>x<\/b>/);
  assert.equal(await page.locator('img, b:text-is("x")').count(), 0);
  assert.equal(await page.evaluate("window.ran"), undefined);
});

test("decisions are filtered, and a click shows the original beside its replacement", async (t) => {
  const { page } = await open(t, [transcript("s", REREADS)]);
  assert.equal(await rows(page).count(), 2);
  await rows(page).nth(1).click();
  assert.equal(await pane(page, "Original"), source("beta"));
  assert.match((await pane(page, "Proposed")) ?? "", /left out/);

  await page.getByLabel("Rule").selectOption("all");
  await page.getByLabel("Filter").fill("ALPHA");
  assert.deepEqual(await page.locator(".rule").allTextContents(), ["kept", "dedup"]);
  await page.getByLabel("Filter").fill("nothing like it");
  assert.equal(await page.locator("#detail").textContent(), "No decision matches.");
});

test("the keyboard leads from a request to its decisions", async (t) => {
  const { page } = await open(t, [transcript("s", REREADS)]);
  const press = async (...keys: string[]) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  await page.getByRole("slider").focus();
  await press("Home", "ArrowRight");
  const reading = await page.getByRole("slider").getAttribute("aria-valuetext");
  assert.equal(reading, "Request 2, 2.0k untouched, 2.0k governed");
  await press("Enter");
  await page.locator("#list:focus").waitFor();
  assert.equal(await pane(page, "Original"), source("alpha"));
  await press("ArrowDown");
  assert.equal(await pane(page, "Original"), source("beta"));
});

test("it follows the system's colours, and the button turns them round", async (t) => {
  const { page } = await open(t, [transcript("s", REREADS)]);
  const background = () => page.evaluate("getComputedStyle(document.body).backgroundColor");
  const light = await background();
  await page.emulateMedia({ colorScheme: "dark" });
  assert.notEqual(await background(), light);
  await page.getByRole("button").click();
  assert.equal(await background(), light);
  await page.reload();
  assert.equal(await background(), light);
});

test("--no-text leaves out texts and paths, and keeps the figures", async (t) => {
  const { page, html } = await open(t, [transcript("s", REREADS)], { flags: ["--no-text"] });
  assert.doesNotMatch(html, /alpha|beta|made-up line|\/project/);
  assert.equal(await rows(page).count(), 2);
  assert.match((await page.locator("#detail").textContent()) ?? "", /holds no text/);
  assert.match(await text(page, "#left-out"), /--no-text/);
});

/** Three sessions of two projects on two days, with 4, 3 and 1 requests. */
const TEAM = [
  transcript("one", REREADS, "claude-sonnet-4-5", "2026-03-01", "/work/bakery"),
  transcript("two", REREADS.slice(0, 3), "claude-sonnet-4-5", "2026-03-03", "/work/bakery"),
  transcript("three", REREADS.slice(0, 1), "claude-sonnet-4-5", "2026-03-03", "/work/mill"),
];
const FILES = [..."abcdefgh"].map((name) => ({ path: `${name}.rs`, text: source(name, 80) }));

const click = (page: Page, link: string | RegExp) =>
  follow(page, () => page.getByRole("link", { name: link }).first().click());
const isFocusInSight = (page: Page) =>
  page.evaluate(`{
    const { top, bottom } = document.activeElement.getBoundingClientRect();
    document.activeElement !== document.body && bottom > 0 && top < innerHeight;
  }`);
const listed = (page: Page) => page.locator("#sessions td .clipped").allTextContents();
const heading = (page: Page) => page.getByRole("heading", { level: 1 }).textContent();

test("many sessions open on the findings and on cost by day and project, and drill down to a request", async (t) => {
  const { page, sandbox } = await open(t, TEAM);
  assert.match((await page.locator("#finding-list li").first().textContent()) ?? "", /^~\$\d/);
  const days = await sandbox.json<{ day: string; usd: number }>("audit", "--by", "day");
  const bars = await Promise.all(
    (await page.locator("#days a").all()).map((bar) => bar.getAttribute("title")),
  );
  assert.deepEqual(
    bars,
    days.map(({ day, usd }) => `${day}: $${usd.toFixed(3)}`),
  );
  assert.deepEqual(await listed(page), ["one", "two", "three"]);

  await click(page, /^2026-03-03/);
  assert.deepEqual(await listed(page), ["two", "three"]);
  await click(page, /^\/work ?\/bakery/);
  assert.deepEqual(await listed(page), ["two"]);
  await click(page, /^two$/);
  assert.equal(await heading(page), "Session two");
  await follow(page, async () => {
    await page.getByRole("slider").press("Home");
    await page.getByRole("slider").press("Enter");
  });
  assert.match((await page.locator("#request").textContent()) ?? "", /^Request 1,/);
});

test("the address keeps the place over a reload and Back, and a filter stays with its session", async (t) => {
  const { page } = await open(t, TEAM);
  await click(page, /^one$/);
  await page.getByLabel("Filter").fill("beta");
  await rows(page).first().click();
  await page.reload();
  assert.deepEqual([await heading(page), await pane(page, "Original")], ["Session one", source("beta")]);

  await follow(page, () => page.getByLabel("Session", { exact: true }).selectOption({ label: "two" }));
  assert.deepEqual([await page.getByLabel("Filter").inputValue(), await rows(page).count()], ["", 1]);
  await follow(page, () => page.goBack());
  assert.deepEqual(
    [await heading(page), await page.getByLabel("Filter").inputValue()],
    ["Session one", "beta"],
  );
  await follow(page, () => page.goBack());
  assert.equal(await heading(page), "3 sessions");
});

test("every row of a table leads to what it names, and every table and figure is explained", async (t) => {
  const { page } = await open(t, TEAM);
  assert.equal(await page.locator("tr:not(.heads):not(:has(a))").count(), 0);
  for (const part of await page.locator("#tables section, #headlines > div").all()) {
    assert.match((await part.locator(".soft").first().textContent()) ?? "", /^[A-Z].*\.$/);
  }
  const firstRow = (table: string) => page.locator("section", { hasText: table }).getByRole("link").first();
  const name = await firstRow("Costliest results").textContent();
  await follow(page, () => firstRow("Costliest results").click());
  assert.equal(await page.locator("#detail > h3").textContent(), name);

  await follow(page, () => page.goBack());
  await click(page, /^dedup$/);
  assert.deepEqual(await listed(page), ["one", "two"]);
  await click(page, /^one$/);
  assert.deepEqual(await page.locator(".rule").allTextContents(), ["dedup", "dedup"]);
});

test("on a phone names, the key and the texts stay readable, and a tap opens the request under it", async (t) => {
  const reads = [...FILES, ...FILES.slice(0, 2)];
  const { page } = await open(t, [transcript("s", reads)], { isPhone: true });
  const width = async (selector: string) => (await page.locator(selector).first().boundingBox())?.width ?? 0;
  assert.equal(await page.evaluate("document.documentElement.scrollWidth"), 390);
  for (const selector of ["#tables section:has-text('By tool') td", "#readout li", "#detail pre"]) {
    assert.ok((await width(selector)) > 300, selector);
  }
  assert.ok(await page.locator("#readout").getByText("Tool results").isVisible());

  const position = { x: 0.25 * (await width(".plot")), y: 100 };
  await follow(page, () => page.locator(".plot").first().tap({ position }));
  assert.match((await page.locator("#request").textContent()) ?? "", /^Request 3,/);
});

test("a costly result is named by what its call asked for", async (t) => {
  const reads = [
    { path: "", text: source("a"), tool: "Agent", input: { description: "Find the leak" } },
    { path: "", text: source("b"), tool: "webfetch", input: { url: "https://example.org/guide" } },
    { path: "c.rs", text: "" },
  ];
  const { page } = await open(t, [transcript("s", reads)]);
  const names = await page
    .locator("section", { hasText: "Costliest results" })
    .getByRole("link")
    .allTextContents();
  assert.deepEqual(names, ["Agent Find the leak", "webfetch https://example.org/guide"]);
});

test("an eviction leads to the event of its result", async (t) => {
  const { page } = await open(t, [transcript("s", FILES, "claude-sonnet-4-5")], { policy: EVICT_EAGERLY });
  await page.getByLabel("Rule").selectOption("evict");
  await follow(page, () =>
    page
      .locator("#detail")
      .getByRole("link", { name: /^event \d+$/ })
      .first()
      .click(),
  );
  assert.match(
    (await page.locator("#detail > p.soft").textContent()) ?? "",
    /^Event \d+, kept on arrival.*would have been evicted at event \d+/,
  );
  assert.ok((await pane(page, "Original"))?.startsWith(source("a", 40)));
});

test("a condensing is marked in the chart, and opens to its outline and to each text that it replaced", async (t) => {
  const { page } = await open(
    t,
    [
      transcript(
        "s",
        FILES.map((read) => ({ ...read, endsTurn: true })),
      ),
    ],
    { policy: CONDENSE_EAGERLY },
  );
  assert.ok((await page.locator(".plot").last().getByText("■").count()) > 0);
  assert.match((await page.locator("#mark-key").textContent()) ?? "", /■ old turns became an outline/);
  await page.getByLabel("Rule").selectOption("condense");
  assert.match((await pane(page, "Proposed")) ?? "", /was condensed/);

  const condensing = page.url();
  const replaced = page
    .getByRole("region", { name: "Replaced" })
    .getByRole("link", { name: /^result.*a\.rs/ });
  await follow(page, () => replaced.click());
  assert.equal(await pane(page, "Original"), source("a", 80));
  assert.match(await text(page, "#detail > p.soft"), /would have been condensed at event \d+/);
  assert.equal(await text(page, ".row[aria-selected=true] .rule"), "condensed");

  await follow(page, () => page.goBack());
  assert.equal(page.url(), condensing);
  const ref = page.getByRole("region", { name: "Proposed" }).getByRole("link").first();
  const digits = (await ref.textContent()) ?? "";
  await follow(page, () => ref.click());
  assert.match(await text(page, "#detail > p.soft"), new RegExp(`Its ref is ${digits}`));
  await page.getByLabel("Rule").selectOption("changed");
  await page.getByLabel("Filter").fill(digits);
  assert.equal(await rows(page).count(), 1);
});

test("markers inside search output are highlighted", async (t) => {
  const hits = source("a", 60).replace(/^let a_(\d+)/gm, (line, n) => `a.rs:${Number(n) + 1}:${line}`);
  const grep = { path: "", tool: "grep", input: { pattern: "let" }, text: `b.rs:1:let other = 1;\n${hits}` };
  const { page } = await open(t, [transcript("s", [{ path: "a.rs", text: source("a", 60) }, grep])]);
  const marks = await page.getByRole("region", { name: "Proposed" }).locator("mark").allTextContents();
  assert.equal(marks.length, 1);
  assert.match(marks[0] ?? "", /left out/);
});

test("a page that would grow too large says what it left out", async (t) => {
  const large = (id: string) =>
    [..."abcdefghijkl"].map((name) => ({ path: name, text: source(id + name, 1500) }));
  const sessions = [..."stuvwxyz"].map((id) => transcript(id, large(id)));
  const policy =
    "[default]\ndedup = false\noverlap = false\nevict = false\ncondense = false\ntoolBudgets = { read = 200 }";
  const { page, html } = await open(t, sessions, { policy });
  assert.ok(html.length < 6_000_000);
  assert.match(
    (await page.locator("#left-out").textContent()) ?? "",
    /It has \d without the texts of their decisions/,
  );
  await click(page, /^z$/);
  assert.match((await page.locator("#left-out").textContent()) ?? "", /governor audit z --html FILE/);
});

test("thousands of events make no more than a small document", async (t) => {
  const reads = Array.from({ length: 1200 }, (_, n) => ({ path: `f${n}.rs`, text: source(`f${n}`, 3) }));
  const { page, sandbox } = await open(t, [transcript("long", reads)]);
  const [session] = await sandbox.json<{ events: number }>("sessions");
  assert.ok(session && session.events > 5000);
  assert.equal(await page.locator(".plot").first().getByText("◆").count(), 11);

  await page.getByLabel("Rule").selectOption("kept");
  await page.getByRole("listbox").press("End");
  assert.equal(await pane(page, "Original"), source("f1199", 3));
  assert.ok((await page.locator("*").count()) < 1000);
});

test("a cache break is marked at its request with what it cost, each time that its link is followed", async (t) => {
  const broken = transcript("s", FILES, "claude-sonnet-4-5")
    .replaceAll('"cacheRead":', '"cacheRead":2')
    .replace('"cacheRead":23000,"cacheWrite":0', '"cacheRead":0,"cacheWrite":23000');
  const { page } = await open(t, [broken]);
  const link = page.locator("#tables section", { hasText: "Cache breaks" }).getByRole("link").first();
  for (const _ of [1, 2]) {
    await follow(page, () => link.click());
    assert.match(await text(page, "#request"), /^Request 5,/);
    assert.match(
      await text(page, "#cache-break"),
      /The cache broke here.*tokens were paid for again, for ~?\$/,
    );
    assert.ok(await isFocusInSight(page));
    await page.getByRole("slider").press("Home");
  }
  assert.equal(await page.locator(".plot").last().getByText("✕").count(), 1);
  assert.equal(await page.locator("#finding-list li:not(:has(a))").count(), 0);
});

test("a sum that lacks a price says so on the day, the project and the session", async (t) => {
  const mixed = transcript("mixed", REREADS, "claude-sonnet-4-5").replace("claude-sonnet-4-5", "made-up");
  const { page } = await open(t, [mixed, TEAM[2] ?? ""]);
  await page.getByRole("link", { name: /^2026-03-01/ }).focus();
  for (const part of ["#day-readout", "#projects", "#sessions"])
    assert.match(await text(page, part), /\$[\d.]+\+/);
});

test("a day is chosen by keyboard, the figures follow, and the search and the focus stay", async (t) => {
  const { page } = await open(t, TEAM);
  const [first, last] = await Promise.all(
    (await page.locator("#days a").all()).map((bar) => bar.boundingBox()),
  );
  assert.ok(first && last && last.x - first.x > 1.9 * first.width, "the idle day has its place");

  await page.getByLabel("Find").fill("bakery");
  await page.getByRole("link", { name: /^2026-03-03/ }).focus();
  await page.keyboard.press("ArrowLeft");
  const [, cost] = (await text(page, "#day-readout")).match(/^2026-03-01: (\S+), 4 requests$/) ?? [];
  await follow(page, () => page.keyboard.press("Enter"));
  assert.equal(await page.locator("#headlines .figure").first().textContent(), cost);
  assert.deepEqual(
    [await text(page, "#filters"), await page.getByLabel("Find").inputValue()],
    ["2026-03-01 ✕", "bakery"],
  );
  assert.ok(await isFocusInSight(page));
});

test("Back returns to the same place in the list, and an unknown session is named", async (t) => {
  const { page } = await open(t, TEAM);
  await page
    .getByRole("link", { name: /^three$/ })
    .first()
    .scrollIntoViewIfNeeded();
  const scrolled = await page.evaluate("scrollY");
  assert.notEqual(scrolled, 0);
  await click(page, /^three$/);
  await follow(page, () => page.goBack());
  assert.equal(await page.evaluate("scrollY"), scrolled);

  await follow(page, () => page.evaluate("location.hash = 'session=none'"));
  assert.equal(await page.getByRole("alert").textContent(), 'This page has no session "none".');
});

test("the chart and the list point at the same request, also where nothing was decided", async (t) => {
  const { page } = await open(t, [transcript("s", REREADS)]);
  await page.getByRole("slider").press("Home");
  await follow(page, () => page.getByRole("slider").press("Enter"));
  assert.equal(await text(page, "#detail"), "Nothing was decided about request 1.");
  assert.ok(await isFocusInSight(page));
  await rows(page).nth(2).click();
  assert.match(await text(page, "#request"), /^Request 4,/);
});

test("the largest replies and calls can be opened", async (t) => {
  const write = {
    path: "",
    text: "Written.",
    tool: "write",
    input: { path: "big.rs", content: source("big", 200) },
  };
  const { page } = await open(t, [transcript("s", [...REREADS, write, ...REREADS])]);
  await click(page, /^replies and calls/i);
  assert.match((await pane(page, "Original")) ?? "", /big_199/);
});

const FAILING = {
  path: "",
  tool: "bash",
  input: { command: "make bake" },
  text: "error: no oven",
  isError: true,
};
const TROUBLED = transcript(
  "troubled",
  [{ path: "a.rs", text: source("a"), endsTurn: true }, FAILING, FAILING, FAILING, ...FILES],
  "claude-sonnet-4-5",
);

test("two clicks lead from the overview to the first trouble of the dearest prompt", async (t) => {
  const { page } = await open(t, [...TEAM, TROUBLED]);
  await follow(page, () => page.locator("#dearest").getByRole("link").first().click());
  assert.match(await text(page, "#prompts details[open] summary"), /Go on\.dearest1 trouble, 3 failed.*\$/);
  assert.ok(await isFocusInSight(page));
  await follow(page, () =>
    page
      .locator("#prompts")
      .getByRole("link", { name: /same failure 3 times/ })
      .click(),
  );
  assert.equal(await pane(page, "Original"), FAILING.text);
  assert.ok(await isFocusInSight(page));
  assert.match(await text(page, ".row[aria-selected=true]"), /failed/);
});

test("a prefix names a session, and an event that does not exist is not shown as another", async (t) => {
  const { page } = await open(t, [...TEAM, TROUBLED]);
  await follow(page, () => page.evaluate("location.hash = 'session=trou&event=9999'"));
  assert.equal(await heading(page), "Session troubled");
  assert.match(await text(page, "#problem"), /9999/);
  assert.equal(await page.locator(".row[aria-selected=true]").count(), 0);
});
