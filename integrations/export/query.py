"""Runs the SQL statements on standard input (a JSON list) in DuckDB or ClickHouse, and prints their rows as JSON."""

import json
import sys
from typing import Any

Rows = list[dict[str, Any]]


def in_duckdb(statements: list[str]) -> list[Rows]:
    import duckdb

    def rows_of(statement: str) -> Rows:
        rows = duckdb.sql(f"SELECT to_json(row)::text FROM ({statement}) AS row").fetchall()
        return [json.loads(row) for (row,) in rows]

    duckdb.sql("SET TimeZone = 'UTC'")
    return [rows_of(statement) for statement in statements]


def in_clickhouse(statements: list[str]) -> list[Rows]:
    from chdb.session import Session

    session = Session()
    session.query("SET output_format_json_quote_64bit_integers = 0")
    answers = [str(session.query(statement, "JSONEachRow") or "") for statement in statements]
    return [[json.loads(line) for line in answer.splitlines()] for answer in answers]


run = {"duckdb": in_duckdb, "clickhouse": in_clickhouse}[sys.argv[1]]
json.dump(run(json.load(sys.stdin)), sys.stdout)
