// Replaying a real host elsewhere, and trying again from the middle.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { assertExtends, CONDENSE_IN_TURN, refIn } from "../harness.ts";
import { inOrder, type Seen } from "../upstream/index.ts";
import { assertWhole, type Host, Run } from "./host.ts";

const PROMPT = "Do the job.";

async function commitAll(run: Run): Promise<void> {
  const commit =
    "git init -q . && git add . && git -c user.name=a -c user.email=a@example.com commit -qm Begin";
  assert.equal((await run.box.run("sh", ["-c", commit])).status, 0);
}

/** A clone of the project in another folder, with another home and an empty journal, where it is another day. */
async function elsewhere(t: TestContext, host: Host, original: Run): Promise<Run> {
  const run = await Run.start(t, host);
  await run.box.run("sh", ["-c", 'rm -rf .governor *.rs && git clone -q "$0" .', original.box.project]);
  original.box.env.TZ = "Etc/GMT+12";
  run.box.env.TZ = "Etc/GMT-14";
  return run;
}

async function exportTo(from: Run, to: Run): Promise<string> {
  const bundle = join(to.box.root, "recorded.jsonl");
  await from.box.governor("export", "last", "--output", bundle);
  return bundle;
}

export function testReplaying(host: Host): void {
  test(`${host.name}: a recording with a recall and a sub-agent replays elsewhere on another day`, async (t) => {
    const run = await Run.start(t, host, CONDENSE_IN_TURN);
    await commitAll(run);
    const again = await elsewhere(t, host, run);
    const { parent, ending } = host.delegate("Look as a helper.");
    const forParent = inOrder(
      ...[..."abcd"].map((name) => run.read(name, name)),
      host.shell("search", "grep -rh value_17 --include=*.rs . | sort -R"),
      host.shell("long", "seq -f %020g 2500"),
      host.shell("write", `echo made > '${run.box.project}/made.txt'`),
      (request) => host.recall("recall", { ref: refIn(request.text("user")) }),
      ...parent,
    );
    const forChild = inOrder(run.read("child", "e"), ending);
    const isChild = (request: Seen) => request.text("user", "system").includes("Look as a helper.");
    run.upstream.respond = (request) => (isChild(request) ? forChild : forParent)(request);
    await run.prompt(PROMPT);
    run.box.write("made.txt", "untouched");

    const { stderr } = await again.prompt(PROMPT, false, "--yes", "--replay", await exportTo(run, again));
    assert.match(stderr, new RegExp(`governor: ${run.upstream.requests.length} requests as recorded\n`));
    assert.doesNotMatch(stderr, /governor: warning/);
    assert.deepEqual([again.upstream.requests, again.asides], [[], []]);
    const made = [again, run].map(({ box }) => readFileSync(join(box.project, "made.txt"), "utf8"));
    assert.deepEqual(made, ["made\n", "untouched"]);
  });

  test(`${host.name}: two commands with parallel calls and a masked key replay one after the other`, async (t) => {
    const run = await Run.start(t, host);
    const key = `sk-ant-api03-${"Zq7x9Lm2Vb".repeat(10).slice(0, 93)}AA`;
    run.box.write("key.rs", `const KEY: &str = "${key}";\n`);
    await commitAll(run);
    const again = await elsewhere(t, host, run);
    const reads = ["a", "b", "c", "key"].flatMap((name) => run.read(name, name).calls ?? []);
    run.upstream.respond = inOrder({ thinks: true, calls: reads });
    await run.prompt(PROMPT);
    const escaped = run.box.project.replaceAll(" ", "\\ ");
    run.upstream.respond = inOrder(host.shell("copy", `echo ${key} > ${escaped}/copy.txt`));
    await run.prompt("Copy the key.", true);
    run.box.write("copy.txt", "untouched");

    const flags = ["--yes", "--replay", await exportTo(run, again)];
    assert.ok(!readFileSync(flags[2] ?? "", "utf8").includes(key));
    assert.match(
      (await again.prompt(PROMPT, false, ...flags)).stderr,
      /goes on with another command, at request 3/,
    );
    assert.match((await again.prompt("Copy the key.", true, ...flags)).stderr, /2 requests as recorded\n/);
    const copies = [again, run].map(({ box }) => readFileSync(join(box.project, "copy.txt"), "utf8"));
    assert.deepEqual(copies, [`${key}\n`, "untouched"]);
  });

  test(`${host.name}: a second try elsewhere extends the recorded request, and only it is billed`, async (t) => {
    const run = await Run.start(t, host, CONDENSE_IN_TURN);
    await commitAll(run);
    const again = await elsewhere(t, host, run);
    run.upstream.respond = inOrder(
      ...[..."abc"].map((name) => run.read(name, name)),
      host.shell("clock", "date +%N"),
      run.read("d", "d"),
      host.shell("wrong", "echo wrong > answer.txt"),
    );
    await run.prompt(PROMPT);
    const [recorded] = await run.sessions();
    const bundle = await exportTo(run, again);

    // It is the same provider, whose cache is still warm. The model knows only the recorded folder.
    const { upstream } = run;
    host.configure(again.box, upstream);
    const before = upstream.requests.length;
    upstream.respond = inOrder(
      host.shell("right", `echo right > '${run.box.project}/answer.txt'`),
      run.read("e", "e"),
    );
    again.box.write(".governor/policy.toml", "[default]\nevict = false\ncondense = false");
    const flags = ["--yes", "--replay", bundle, "--until", "5", "--note", "Be right."];
    const { stderr } = await again.prompt(PROMPT, false, ...flags);
    assert.deepEqual(upstream.refusals, []);
    assert.match(stderr, /warning: the recording began at commit \w+, with a clean tree.*uncommitted/);
    assert.equal(stderr.match(/differs from the recording/g)?.length, 1, stderr);

    const [last, first, second, third] = [4, before, before + 1, before + 2].map((n) => upstream.request(n));
    assert.ok(last && first && second && third && upstream.requests.length === before + 3);
    assert.match(last.text("user"), /was condensed/);
    for (const [earlier, later] of [
      [last, first],
      [first, second],
      [second, third],
    ] as const)
      assertExtends(earlier, later);
    const cached = (last.usage?.read ?? 0) + (last.usage?.stored || last.usage?.written || 0);
    assert.ok(first.usage?.read && first.usage.read >= cached, JSON.stringify([last.usage, first.usage]));
    assert.deepEqual([first.dropped, third.dropped], [[], []]);
    assert.equal(third.text("user").match(/Be right\./g)?.length, 1);
    assertWhole(third.result("e"), "e");
    const answers = [again, run].map(({ box }) => readFileSync(join(box.project, "answer.txt"), "utf8"));
    assert.deepEqual(answers, ["right\n", "wrong\n"]);

    const retry = (await again.sessions()).find(({ id }) => id !== recorded?.id);
    assert.equal(retry?.requests, 3);
    const story = await again.box.governor("show", retry?.id ?? "");
    assert.match(story, /After request 5 of \S+ +This try\n2 requests.* 3 requests/);
    assert.match(story, /echo wrong.*echo right/);
    assert.match(await again.box.governor("show", recorded?.id ?? ""), /tried again after request 5/);
    await again.box.assertReplays();

    // Without the replay the paths are no longer translated, so the model is told of the move.
    const retryBundle = join(run.box.root, "retry.jsonl");
    await again.box.governor("export", "last", "--output", retryBundle);
    await again.prompt("Go on.", true);
    const resumed = upstream.request(-1);
    // A host that does not name its sessions begins a new one here, which has only its own paths.
    if ((await again.sessions()).length > 2)
      assert.ok(!JSON.stringify(resumed.body).includes(run.box.project));
    else assert.ok(resumed.text("user").includes(`This project is now in ${again.box.project}.`));
    assert.deepEqual([upstream.refusals, upstream.request(-1).dropped], [[], []]);

    // The second try is a recording too.
    const once = await elsewhere(t, host, run);
    const replayed = await once.prompt(PROMPT, false, "--yes", "--recorded-results", "--replay", retryBundle);
    assert.match(replayed.stderr, /governor: 8 requests as recorded\n/);
  });
}
