// The page of `governor audit --html`, in real Chromium.

import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { after, type TestContext, test } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium, type Page } from "playwright-core";
import { Sandbox } from "../harness/sandbox.ts";

const executablePath = (process.env.PATH ?? "")
  .split(delimiter)
  .flatMap((folder) => ["chromium", "chromium-browser", "google-chrome"].map((name) => join(folder, name)))
  .find(existsSync);
assert.ok(executablePath, "the page's tests need chromium on PATH");
const browser = await chromium.launch({ executablePath });
after(() => browser.close());

const MARKUP = `</script><script>window.ran = true</script><img src="http://127.0.0.1:9/x" onerror="window.ran = true"><!--`;

interface Read {
  path: string;
  text: string;
  tool?: string;
}

/** A file of distinct lines. */
const source = (name: string, lines = 40) =>
  Array.from({ length: lines }, (_, n) => `let ${name}_${n} = compute(${n}); // a made-up line\n`).join("");

/** A made-up pi transcript with one read in each reply, and a compaction after every hundredth. */
function transcript(id: string, reads: Read[], model = "made-up"): string {
  const timestamp = "2026-03-01T10:00:00.000Z";
  const entries = reads.flatMap(({ path, text, tool = "read" }, n) => {
    const usage = { input: 500, output: 20, cacheRead: 1000 + 500 * (n % 100), cacheWrite: 0 };
    const call = { type: "toolCall", id: `c${n}`, name: tool, arguments: { path } };
    const result = {
      role: "toolResult",
      toolCallId: call.id,
      toolName: tool,
      content: [{ type: "text", text }],
    };
    return [
      { type: "message", message: { role: "assistant", model, content: [call], usage } },
      { type: "message", message: result },
      ...(n % 100 === 99 ? [{ type: "compaction", summary: "So far, so good." }] : []),
    ];
  });
  const chained = entries.map((entry, n) => ({
    ...entry,
    id: `e${n}`,
    parentId: n ? `e${n - 1}` : null,
    timestamp,
  }));
  const header = { type: "session", version: 3, id, timestamp, cwd: "/project" };
  return [header, ...chained].map((line) => `${JSON.stringify(line)}\n`).join("");
}

/** Audits transcripts and opens the page. The test fails if that makes any request or complaint. */
async function open(t: TestContext, transcripts: string[], ...flags: string[]) {
  const sandbox = new Sandbox(t);
  const files = transcripts.map((content, n) => sandbox.write(`${n}.jsonl`, content));
  const file = join(sandbox.project, "audit.html");
  await sandbox.governor("audit", ...files, "--html", file, ...flags);

  const page = await browser.newPage();
  const url = pathToFileURL(file).href;
  const trouble: string[] = [];
  page.on("request", (request) => request.url() !== url && trouble.push(request.url()));
  page.on("pageerror", (error) => trouble.push(error.message));
  page.on("console", (message) => trouble.push(message.text()));
  t.after(async () => {
    await page.close();
    assert.deepEqual(trouble, []);
  });
  await page.goto(url);
  return { page, sandbox, html: readFileSync(file, "utf8") };
}

const pane = (page: Page, name: string) => page.getByRole("region", { name, exact: true }).textContent();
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
  assert.match((await pane(page, "Shown")) ?? "", /left out.*<b>x<\/b>/);
  assert.equal(await page.locator("img, b").count(), 0);
  assert.equal(await page.evaluate("window.ran"), undefined);
});

test("decisions are filtered, and a click shows original beside shown", async (t) => {
  const { page } = await open(t, [transcript("s", REREADS)]);
  assert.equal(await rows(page).count(), 2);
  await rows(page).nth(1).click();
  assert.equal(await pane(page, "Original"), source("beta"));
  assert.match((await pane(page, "Shown")) ?? "", /unchanged since/);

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
  await press("Tab", "Tab", "Home", "ArrowRight");
  const reading = await page.getByRole("slider").getAttribute("aria-valuetext");
  assert.equal(reading, "Request 2, 2.0k untouched, 2.0k governed");
  await press("Enter");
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
});

test("--no-text leaves out texts and paths, and keeps the figures", async (t) => {
  const { page, html } = await open(t, [transcript("s", REREADS)], "--no-text");
  assert.doesNotMatch(html, /alpha|beta|made-up line/);
  assert.equal(await rows(page).count(), 2);
  assert.match((await page.locator("#detail").textContent()) ?? "", /holds no text/);
});

test("several sessions open on their sum", async (t) => {
  const { page } = await open(t, [transcript("one", REREADS), transcript("two", REREADS.slice(0, 3))]);
  const requests = () => page.locator(".figure").first().textContent();
  assert.deepEqual([await requests(), await page.getByRole("slider").isVisible()], ["7", false]);
  await page.getByLabel("Session").selectOption({ index: 2 });
  assert.deepEqual([await requests(), await page.getByRole("slider").isVisible()], ["3", true]);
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
