// Real Chromium, shared by the tests of one file.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { after, type TestContext } from "node:test";
import { chromium, type Page } from "playwright-core";

const executablePath = (process.env.PATH ?? "")
  .split(delimiter)
  .flatMap((folder) => ["chromium", "chromium-browser", "google-chrome"].map((name) => join(folder, name)))
  .find(existsSync);
assert.ok(executablePath, "the page's tests need chromium on PATH");
const browser = await chromium.launch({ executablePath });
after(() => browser.close());

/** Opens a page. The test fails if its script throws or complains, or if it asks for any other address. */
export async function visit(t: TestContext, url: string, isPhone = false): Promise<Page> {
  const page = await browser.newPage(
    isPhone ? { viewport: { width: 390, height: 800 }, hasTouch: true } : {},
  );
  page.setDefaultTimeout(10_000);
  const trouble: string[] = [];
  // The page's modules are inside it, as `data:` addresses.
  const isOwn = (address: string) => address.startsWith("data:") || address.split("#")[0] === url;
  page.on("request", (request) => isOwn(request.url()) || trouble.push(request.url()));
  page.on("pageerror", (error) => trouble.push(error.message));
  // A live page asks until it is closed, which is after its server has ended.
  page.on("console", (message) => message.text().includes("net::ERR_") || trouble.push(message.text()));
  t.after(async () => {
    await page.close();
    assert.deepEqual(trouble, []);
  });
  await page.goto(url);
  return page;
}

export const pane = (page: Page, name: string) =>
  page.getByRole("region", { name, exact: true }).textContent();

/** Waits until the page has drawn the place that an action leads to. */
export async function follow(page: Page, action: () => Promise<unknown>): Promise<void> {
  await page.evaluate(
    "window.drawn = false; addEventListener('hashchange', () => { drawn = true; }, { once: true })",
  );
  await action();
  while (!(await page.evaluate("drawn"))) await page.waitForTimeout(10);
}
