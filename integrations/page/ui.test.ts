// The live page of `governor ui`, in real Chromium.

import assert from "node:assert/strict";
import { createInterface } from "node:readline";
import { type TestContext, test } from "node:test";
import { GOVERNOR, Sandbox } from "../harness/sandbox.ts";
import { Agent } from "../proxy/agent.ts";
import { CONDENSE_EAGERLY, RunningProxy, send } from "../proxy/harness.ts";
import { withModel } from "../proxy/hosts/claude-code.ts";
import { assertWhole, Run } from "../proxy/hosts/host.ts";
import { inOrder } from "../proxy/upstream/index.ts";
import { follow, pane, visit } from "./browser.ts";

async function startUi(box: Sandbox): Promise<string> {
  const child = box.spawn(GOVERNOR, ["ui", "--json"]);
  const { value } = await createInterface(child.stdout)[Symbol.asyncIterator]().next();
  return JSON.parse(value).listening;
}

test("only its own address is answered, and only to its own page", async (t) => {
  const url = new URL(await startUi(new Sandbox(t)));
  const status = async (path: string, headers = {}) =>
    (await send(url.origin + path, '{"ask": "index"}', headers)).status;
  assert.equal(url.hostname, "127.0.0.1");
  assert.equal(await status(url.pathname, { origin: url.origin }), 200);
  for (const path of ["/", `/${"0".repeat(32)}/`, url.pathname.slice(0, -2)])
    assert.equal(await status(path), 403);
  for (const headers of [
    { origin: "https://example.org" },
    { origin: "null" },
    { host: `example.org:${url.port}` },
  ]) {
    assert.equal(await status(url.pathname, headers), 403);
  }
  assert.equal((await send(url.href, "no JSON")).status, 400);
});

test("a session appears when it starts and grows with each request, and its text stays text", async (t) => {
  const proxy = await RunningProxy.start(t);
  const page = await visit(t, await startUi(proxy.box), true);
  await page.getByText("The journal has no session yet").waitFor();
  const agent = new Agent(proxy).say("<img src=x onerror=alert(1)> Read.");
  await agent.read("first", "a");
  await follow(page, () => page.locator("#running").getByRole("link", { name: /<img/ }).click());
  await agent.read("again", "a");
  await agent.finish();
  await page.locator("#request", { hasText: "Request 3," }).waitFor();
  await page.locator("#status", { hasText: "shortened a result" }).waitFor();
  assert.equal(await page.locator("img").count(), 0);
  assert.equal(await page.evaluate("document.documentElement.scrollWidth"), 390);
});

test("with Claude Code, a condensing appears, and a text that left is opened, kept and sent again", async (t) => {
  const run = await Run.start(t, withModel("claude-opus-5-6"), CONDENSE_EAGERLY);
  const { upstream } = run;
  const page = await visit(t, await startUi(run.box));
  upstream.respond = inOrder(run.read("first", "a"), run.read("second", "b"), {
    thinks: true,
    text: "Both are read.",
  });
  await run.prompt("Read two files.");
  await follow(page, () => page.locator("#running").getByRole("link").click());
  await page.locator("#seen").getByRole("link", { name: /a\.rs/ }).first().waitFor();

  await run.prompt("Go on.", true);
  assert.doesNotMatch(upstream.request(-1).raw, /a_value_17 /);
  await page.locator(".plot").last().getByText("■").waitFor();
  const left = page.locator("#left tr", { hasText: /a\.rs.*result, condensed/ });
  await follow(page, () => left.getByRole("link").press("Enter"));
  await page.getByRole("region", { name: "Original" }).getByText("a_value_17 ").waitFor();
  assertWhole((await pane(page, "Original")) ?? "", "a");

  await page.locator("#detail").getByRole("button", { name: "Keep" }).press("Enter");
  await page.locator("#detail").getByRole("button", { name: "Undo" }).waitFor();
  await run.prompt("And on.", true);
  assertWhole(upstream.request(-1).text("user", "system", "result"), "a");
  assert.doesNotMatch(upstream.request(-1).raw, /b_value_17 /);
  await page.locator("#seen tr", { hasText: /a\.rs.*KeptUndo/ }).waitFor();

  await page.getByRole("button", { name: "Turn off" }).click();
  await page.getByRole("button", { name: "Turn on" }).waitFor();
  await page.locator("#off").waitFor();
  assert.match(await run.box.governor("status"), /switched off/);
  await run.prompt("Once more.", true);
  assertWhole(upstream.request(-1).result("second"), "b");
  await page.getByRole("button", { name: "Turn on" }).click();
  await page.getByRole("button", { name: "Turn off" }).waitFor();
  await run.box.assertReplays();
});

/** A live session with two reads, open on a page. */
async function watchAgent(t: TestContext) {
  const proxy = await RunningProxy.start(t);
  const agent = new Agent(proxy).say("Read.");
  await agent.read("first", "a");
  await agent.read("second", "b");
  await agent.read("third", "c");
  const page = await visit(t, await startUi(proxy.box));
  await follow(page, () => page.locator("#running").getByRole("link").click());
  return { proxy, agent, page };
}

test("a double click keeps one text, which stays in its place and can be let go again", async (t) => {
  const { proxy, page } = await watchAgent(t);
  const row = page.locator("#seen tr", { hasText: /a\.rs.*result/ });
  await row.scrollIntoViewIfNeeded();
  const place = await row.boundingBox();
  await row.getByRole("button", { name: "Keep" }).dblclick();
  await row.getByRole("button", { name: "Undo" }).waitFor();
  assert.equal((await row.boundingBox())?.y, place?.y);
  assert.equal(await page.locator("#seen").getByRole("button", { name: "Undo" }).count(), 1);
  await page.keyboard.press("Enter");
  await row.getByRole("button", { name: "Keep" }).waitFor();
  assert.equal((await proxy.kinds()).filter((kind) => kind.startsWith("keep")).length, 2);
});

test("a new request leaves the chart's cursor and the focus where the reader has put them", async (t) => {
  const { agent, page } = await watchAgent(t);
  await page.getByRole("slider").press("Home");
  await agent.read("fourth", "d");
  await page.locator("#prompts", { hasText: "4 requests" }).waitFor();
  assert.match((await page.locator("#request").textContent()) ?? "", /^Request 1,/);
  assert.equal(await page.locator("#chart:focus").count(), 1);
});

test("after a cut in the network the page recovers, and a failed click says so beside its button", async (t) => {
  const { page } = await watchAgent(t);
  const row = page.locator("#seen tr", { hasText: /a\.rs.*result/ });
  await page.context().setOffline(true);
  await row.getByRole("button", { name: "Keep" }).click();
  await row.locator(".failed", { hasText: /\w/ }).waitFor();
  await row.getByRole("link").click();
  await page.context().setOffline(false);
  await page.getByRole("region", { name: "Original" }).getByText("a_value_17 ").waitFor();
  await page.locator("#problem", { hasText: /\w/ }).waitFor({ state: "detached" });
});
