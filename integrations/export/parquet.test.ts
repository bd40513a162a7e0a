// `export --format parquet`, read by DuckDB and ClickHouse.

import assert from "node:assert/strict";
import { once } from "node:events";
import { cpSync, globSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { GOVERNOR, PYTHON, REPOSITORY, Sandbox } from "../harness/sandbox.ts";
import { PRIVATE, record, turnsOf } from "./sessions.ts";

const TABLES = ["sessions", "requests", "results", "decisions"];
const PAGE = readFileSync(join(REPOSITORY, "docs/export.md"), "utf8");

async function query(box, reader, ...statements) {
  const script = join(import.meta.dirname, "query.py");
  const { status, stdout, stderr } = await box.run(PYTHON, [script, reader], JSON.stringify(statements));
  assert.equal(status, 0, stderr);
  return JSON.parse(stdout);
}

const table = (name, folder = "team") =>
  `read_parquet('${folder}/${name}/*/*.parquet', union_by_name = true)`;

async function exportTo(box, folder, ...flags) {
  const [written] = await box.json("export", "--format", "parquet", "--output", folder, ...flags);
  return written;
}

/** Each file, with what changes when it is written again. */
function files(box, folder = "team") {
  const paths = globSync(join(box.project, folder, "*/*/*")).sort();
  return paths.map((path) => `${path} ${statSync(path).ino} ${statSync(path).mtimeMs}`);
}

/** The folder holds exactly the rows that a first export of the journal would write. */
async function assertEqualsFreshExport(box, folder = "team", ...flags) {
  rmSync(join(box.project, "fresh"), { recursive: true, force: true });
  await exportTo(box, "fresh", ...flags);
  const all = (from) => TABLES.map((name) => `SELECT * FROM ${table(name, from)} ORDER BY ALL`);
  const rows = await query(box, "duckdb", ...all(folder), ...all("fresh"));
  assert.deepEqual(rows.slice(0, 4), rows.slice(4));
  return rows.slice(0, 4);
}

/** Three journals in one folder. Two of them have a session with the same name. */
async function exportThreeJournals(box) {
  const journals = ["one", "two", "three"].map((name) => join(box.root, `${name}.db`));
  await record(box, turnsOf({ id: "s", turns: 3 }).flat(), journals[0]);
  await record(box, turnsOf({ id: "s", turns: 2, model: "gpt-5", project: "api" }).flat(), journals[1]);
  await record(box, turnsOf({ id: "t", turns: 1, model: "our-own-model" }).flat(), journals[1]);
  await box.governor(
    "import",
    join(REPOSITORY, "examples/made-up-pi-session.jsonl"),
    "--journal",
    journals[2],
  );
  const run = (journal, n) => exportTo(box, "team", "--journal", journal, "--label", `user=user${n}`);
  await Promise.all(journals.map(run));
  return journals;
}

const STATEMENTS = readFileSync(join(REPOSITORY, "examples/clickhouse.sql"), "utf8").split(";\n");
const statementsWith = (word) => STATEMENTS.filter((statement) => statement.includes(word));

test("DuckDB and ClickHouse give the totals of `audit --by` for three journals", async (t) => {
  const box = new Sandbox(t);
  const expected = [];
  for (const [n, journal] of (await exportThreeJournals(box)).entries()) {
    const by = ["--by", "day,project,model", "--timezone", "UTC", "--journal", journal];
    for (const { day, project, model, requests, usage, usd } of await box.json("audit", ...by)) {
      const tokens = [usage.input, usage.output, usage.cacheRead, usage.cacheWrite];
      expected.push([`user${n}`, day, project.split("/").pop(), model, requests, ...tokens, usd]);
    }
  }
  assert.equal(expected.length, 5);
  const totals = (
    from,
  ) => `SELECT user, day, project, model, sum(requests), sum(input_tokens), sum(output_tokens),
    sum(cache_read_tokens), sum(cache_write_tokens), round(sum(usd), 6) FROM ${from} GROUP BY ALL`;
  const [inDuckDb] = await query(box, "duckdb", totals(table("requests")));
  const inClickHouse = await query(box, "clickhouse", ...statementsWith("CREATE"), totals("requests"));
  assert.deepEqual(inDuckDb.map(Object.values).sort(), expected.sort());
  assert.deepEqual(inClickHouse.at(-1).map(Object.values).sort(), expected);
});

test("the page's queries run, and its tables of columns are those of the files", async (t) => {
  const box = new Sandbox(t);
  await exportThreeJournals(box);
  const [definitions, questions] = [statementsWith("CREATE"), statementsWith("SELECT")];
  const [spending, sessions, cache, tools, rules] = (
    await query(box, "clickhouse", ...definitions, ...questions)
  ).slice(definitions.length);
  assert.equal(questions.length, 7);
  assert.deepEqual(new Set(spending.map(({ user }) => user)), new Set(["user0", "user1", "user2"]));
  assert.equal(sessions[0].session, "made-up-pi-session");
  assert.ok(
    cache.length === 3 && cache.every(({ cached_percent }) => cached_percent >= 0 && cached_percent < 100),
  );
  assert.equal(tools[0].tool, "read");
  assert.equal(rules.find(({ rule, applied }) => rule === "dedup" && applied).times, 6);

  const described = await query(box, "duckdb", ...TABLES.map((name) => `DESCRIBE FROM ${table(name)}`));
  const names = (text) => [...text.matchAll(/^\| (`.*?) \|/gm)].flatMap(([, cell]) => cell.match(/\w+/g));
  const section = (heading) => PAGE.split(/^#+ /m).find((text) => text.startsWith(heading));
  for (const [n, name] of TABLES.entries()) {
    const documented = [...names(section("Columns")), ...names(section(`\`${name}\``)), "user"];
    assert.deepEqual(described[n].map(({ column_name }) => column_name).sort(), documented.sort());
  }
});

test("the page's query for a holdout gives the figures of `audit --by policy`", async (t) => {
  const box = new Sandbox(t);
  box.write(".governor/policy.toml", "[default]\nholdout = 0.5");
  const sessions = Array.from({ length: 12 }, (_, n) => turnsOf({ id: `s${n}`, turns: 1 + (n % 3) }));
  await record(
    box,
    sessions.flat(2).map((input) => ({ ...input, cwd: box.project })),
  );
  await exportTo(box, "team");
  const rounded = (...figures) => figures.map((figure) => figure.toFixed(5));
  const expected = (await box.json("audit", "--by", "policy")).map((group) => [
    group.policy,
    ...rounded(group.sessions, group.usdPerPrompt.value, group.requestsPerPrompt.value),
  ]);
  const [groups] = await query(box, "duckdb", PAGE.match(/```sql\n([^`]*)```/)[1]);
  const found = groups.map(({ policy_group, ...figures }) => [
    policy_group,
    ...rounded(...Object.values(figures)),
  ]);
  assert.deepEqual(found, expected.sort());
  assert.equal(found.length, 2);
});

test("requests and results have their prompt, their trouble and their branch", async (t) => {
  const box = new Sandbox(t);
  box.write(".git/HEAD", "ref: refs/heads/rates\n");
  const [start, ...inputs] = turnsOf({ id: "s", turns: 1 }).flat();
  const usage = { input: 100, output: 10 };
  const failures = [1, 2, 3].flatMap((n) => {
    const call = { call: `f${n}`, tool: "bash", input: { command: "make" } };
    return [
      { type: "message", role: "assistant", text: "", calls: [call], model: "claude-sonnet-4-5", usage },
      { type: "tool_result", ...call, text: "make: *** No rule to make target", isError: true },
    ];
  });
  const end = { type: "message", role: "assistant", text: "It fails.", model: "claude-sonnet-4-5", usage };
  const more = [{ type: "message", role: "user", text: "Build it." }, ...failures, end];
  const later = more.map((input) => ({ session: "s", at: Date.parse("2026-03-01T22:00Z"), ...input }));
  await record(box, [{ ...start, cwd: box.project }, ...inputs, ...later]);
  await exportTo(box, "team");
  const counts = (name, keys) => `SELECT ${keys}, count(*) FROM ${table(name)} GROUP BY ALL ORDER BY ALL`;
  const [requests, results] = await query(
    box,
    "duckdb",
    counts("requests", "prompt, branch, trouble"),
    counts("results", "prompt, trouble"),
  );
  assert.deepEqual(requests.map(Object.values), [
    [1, "rates", null, 3],
    [2, "rates", "repeated_failure", 3],
    [2, "rates", null, 1],
  ]);
  assert.deepEqual(results.map(Object.values), [
    [1, null, 2],
    [2, "repeated_failure", 3],
  ]);
});

test("a transcript that two journals hold counts once, also if one has more of it", async (t) => {
  const box = new Sandbox(t);
  const lines = readFileSync(join(REPOSITORY, "examples/made-up-pi-session.jsonl"), "utf8").split("\n");
  for (const [name, end] of [
    ["half", 24],
    ["whole", undefined],
    ["again", undefined],
  ] as const) {
    box.write(`${name}.jsonl`, `${lines.slice(0, end).join("\n")}\n`);
    await box.governor("import", `${name}.jsonl`, "--journal", `${name}.db`);
    await exportTo(box, "team", "--journal", `${name}.db`);
  }
  await exportTo(box, "alone", "--journal", "whole.db");
  const counts = (from) => TABLES.map((name) => `SELECT count(*) FROM ${table(name, from)}`);
  assert.deepEqual(
    await query(box, "duckdb", ...counts("team")),
    await query(box, "duckdb", ...counts("alone")),
  );
});

test("a second run writes only what is new", async (t) => {
  const box = new Sandbox(t);
  const [first, second, third] = turnsOf({ id: "s", turns: 3 });
  await record(box, first);
  assert.deepEqual((await exportTo(box, "team")).rows, {
    sessions: 1,
    requests: 3,
    results: 2,
    decisions: 1,
  });
  const before = files(box);
  assert.deepEqual((await exportTo(box, "team")).rows, {
    sessions: 0,
    requests: 0,
    results: 0,
    decisions: 0,
  });
  assert.deepEqual(files(box), before);

  // The session's own row is the only one that changes as it grows.
  await record(box, [...second, ...third]);
  const rows = { sessions: 1, requests: 6, results: 4, decisions: 2 };
  assert.deepEqual(await exportTo(box, "team"), { rows, removed: 1 });
  const kept = before.filter((file) => files(box).includes(file));
  assert.deepEqual(
    kept,
    before.filter((file) => !file.includes("/sessions/")),
  );
  const [[session]] = await assertEqualsFreshExport(box);
  assert.equal(session.head, (await box.json("verify", "s"))[0].head);
});

test("a request that gets its reply later, and a dropped session, leave no wrong row", async (t) => {
  const box = new Sandbox(t);
  const inputs = turnsOf({ id: "s", turns: 1 }).flat();
  await record(box, [...turnsOf({ id: "kept", turns: 1 }).flat(), ...inputs.slice(0, -1)]);
  await record(box, turnsOf({ id: "dropped", turns: 2 }).flat());
  await exportTo(box, "team");
  cpSync(join(box.project, "team"), join(box.project, "bucket"), { recursive: true });
  await record(box, inputs.slice(-1));
  await box.governor("forget", "dropped", "--drop");
  await exportTo(box, "team");
  const [sessions, requests] = await assertEqualsFreshExport(box);
  assert.deepEqual([sessions.length, requests.filter(({ output_tokens }) => output_tokens).length], [2, 6]);

  // A copy that never deletes is right too.
  cpSync(join(box.project, "team"), join(box.project, "bucket"), { recursive: true });
  await assertEqualsFreshExport(box, "bucket");
});

test("runs that are killed, or run at once, double no row", async (t) => {
  const box = new Sandbox(t);
  const start = (day) => new Date(Date.UTC(2026, 0, 1 + day, 23)).toISOString();
  const sessions = Array.from({ length: 60 }, (_, n) => turnsOf({ id: `s${n}`, start: start(n), turns: 2 }));
  const args = ["export", "--format", "parquet", "--output", "team"];
  let killed = 0;
  for (const turn of [0, 1]) {
    await record(
      box,
      sessions.flatMap((turns) => turns[turn]),
    );
    for (let round = 0; round < 4; round++) {
      const [before, child] = [files(box).join(), box.spawn(GOVERNOR, args)];
      const closed = once(child, "close");
      while (child.exitCode === null && files(box).join() === before) await sleep(1);
      child.kill("SIGKILL");
      killed += Number((await closed)[1] === "SIGKILL");
    }
  }
  assert.ok(killed > 0);
  await Promise.all([box.governor(...args), box.governor(...args)]);
  assert.deepEqual(
    (await assertEqualsFreshExport(box)).map((rows) => rows.length),
    [60, 360, 240, 120],
  );
});

test("a file that is lost is written again, and one that is damaged is named", async (t) => {
  const box = new Sandbox(t);
  await record(box, turnsOf({ id: "s", turns: 3 }).flat());
  await exportTo(box, "team");
  const [file] = globSync(join(box.project, "team/results/*/*"));
  box.write(file, "not Parquet");
  const { status, stderr } = await box.run(GOVERNOR, ["export", "--format", "parquet", "--output", "team"]);
  assert.equal(status, 2);
  assert.match(stderr, /results\/day=2026-03-0.\/\w+-1\.parquet: .*Delete it and export again/);
  rmSync(file);
  await exportTo(box, "team");
  assert.equal((await assertEqualsFreshExport(box))[2].length, 6);
});

test("text is exported only on request, and leaves when it is forgotten", async (t) => {
  const box = new Sandbox(t);
  await record(box, turnsOf({ id: "s", turns: 1 }).flat());
  const everything = async () => query(box, "duckdb", ...TABLES.map((name) => `FROM ${table(name)}`));
  await exportTo(box, "team");
  assert.ok(!JSON.stringify(await everything()).includes(PRIVATE));
  await exportTo(box, "team", "--with-text");
  const [[session], , [result, ...others]] = await everything();
  assert.deepEqual(
    [session.title, session.project_path, result.arguments, result.text.length, others.length],
    [`Look at ${PRIVATE} 0.`, `/home/${PRIVATE}/shop`, `{"path":"${PRIVATE}/0.rs"}`, result.bytes, 1],
  );
  await box.governor("forget", "s");
  await exportTo(box, "team", "--with-text");
  assert.ok(!JSON.stringify(await everything()).includes(PRIVATE));
});

test("a table without rows can be queried, and a label's value stays text", async (t) => {
  const box = new Sandbox(t);
  await record(box, turnsOf({ id: "s", turns: 1 }).flat().slice(0, 2));
  await exportTo(box, "team", "--label", "Team=o'brien; --/../=x");
  const counts = await query(box, "duckdb", ...TABLES.map((name) => `SELECT team FROM ${table(name)}`));
  assert.deepEqual(counts, [[{ team: "o'brien; --/../=x" }], [], [], []]);
});

test("flags that do not fit are refused with their cause", async (t) => {
  const box = new Sandbox(t);
  await record(box, turnsOf({ id: "s", turns: 1 }).flat());
  const parquet = ["--format", "parquet", "--output", "team"];
  for (const [args, message] of [
    [[...parquet, "--label", "model=x"], /`model` is in use/],
    [[...parquet, "--label", "a=1", "--label", "A=2"], /`a` is in use/],
    [[...parquet, "--label", "user"], /NAME=VALUE/],
    [[...parquet, "--label", "a b=1"], /only letters, digits/],
    [[...parquet, "--follow"], /need --format otlp/],
    [["--format", "parquet"], /--output/],
    [["--format", "parquet", "--output", box.journal], /journal\.db: /],
    [["--format", "otlp"], /--endpoint or OTEL_EXPORTER_OTLP_ENDPOINT/],
    [["s", "--with-text"], /need --format/],
  ]) {
    const { status, stderr } = await box.run(GOVERNOR, ["export", ...args]);
    assert.equal(status, 2, stderr);
    assert.match(stderr, message);
  }
});
