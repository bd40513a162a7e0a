-- docs/journal.md describes these tables and views.

CREATE TABLE sessions (
    id      TEXT PRIMARY KEY,
    events  INTEGER NOT NULL,
    head    BLOB NOT NULL,
    touched INTEGER NOT NULL, -- orders sessions by their latest append
    summary TEXT NOT NULL     -- JSON, so that a listing reads no events
) WITHOUT ROWID;

CREATE INDEX sessions_by_touch ON sessions (touched);

CREATE TABLE events (
    id      INTEGER PRIMARY KEY,
    session TEXT NOT NULL,
    seq     INTEGER NOT NULL,
    at      INTEGER NOT NULL,
    kind    TEXT NOT NULL,
    cause   INTEGER,          -- for a decision, the seq of its input
    key     TEXT,
    payload TEXT NOT NULL,
    hash    BLOB NOT NULL,
    UNIQUE (session, seq)
);

CREATE INDEX events_by_key ON events (session, key) WHERE key IS NOT NULL;

CREATE TRIGGER events_never_change BEFORE UPDATE ON events
BEGIN
    SELECT RAISE(ABORT, 'events cannot be changed');
END;

CREATE TRIGGER events_leave_only_with_their_session BEFORE DELETE ON events
WHEN EXISTS (SELECT 1 FROM sessions WHERE id = OLD.session)
BEGIN
    SELECT RAISE(ABORT, 'events cannot be deleted: use `governor forget --drop`');
END;

CREATE TABLE texts (
    hash  BLOB PRIMARY KEY,
    bytes INTEGER NOT NULL,
    zstd  BLOB NOT NULL
);

CREATE TABLE dropped_sessions (
    id     TEXT NOT NULL,
    events INTEGER NOT NULL,
    head   BLOB NOT NULL,
    at     INTEGER NOT NULL
);

-- Caches: deleting their rows changes no result.

CREATE TABLE sketches (
    hash   BLOB PRIMARY KEY,
    sketch BLOB NOT NULL
);

CREATE TABLE snapshots (
    session  TEXT PRIMARY KEY,
    seq      INTEGER NOT NULL,
    hash     BLOB NOT NULL,
    checksum INTEGER NOT NULL,
    state    TEXT NOT NULL
);

CREATE VIEW results AS
SELECT result.session, result.seq, result.at,
       json_extract(result.payload, '$.call') AS call,
       json_extract(result.payload, '$.tool') AS tool,
       coalesce(json_extract(result.payload, '$.isError'), 0) AS is_error,
       substr(json_extract(result.payload, '$.text.sha256'), 1, 12) AS ref,
       json_extract(result.payload, '$.text.bytes') AS bytes,
       coalesce(json_extract(verdict.payload, '$.after.bytes'),
                json_extract(result.payload, '$.text.bytes')) AS shown_bytes,
       json_extract(verdict.payload, '$.rule') AS rule,
       json_extract(verdict.payload, '$.reason') AS reason
FROM events AS result
LEFT JOIN events AS verdict
       ON verdict.session = result.session AND verdict.seq = result.seq + 1 AND verdict.cause = result.seq
WHERE result.kind = 'tool_result';

CREATE VIEW replies AS
SELECT session, seq, at,
       json_extract(payload, '$.model') AS model,
       json_extract(payload, '$.usage.input') AS input,
       json_extract(payload, '$.usage.output') AS output,
       json_extract(payload, '$.usage.cacheRead') AS cache_read,
       json_extract(payload, '$.usage.cacheWrite') AS cache_write,
       json_extract(payload, '$.usage.cost') AS cost
FROM events
WHERE kind = 'message'
  AND json_extract(payload, '$.usage') IS NOT NULL
  AND json_extract(payload, '$.inherited') IS NULL;

CREATE VIEW evictions AS
SELECT session, seq, at,
       json_extract(payload, '$.reason') AS reason,
       json_array_length(payload, '$.results') AS results,
       json_extract(payload, '$.cost') AS cost,
       json_extract(payload, '$.gain') AS gain
FROM events
WHERE kind = 'evicted';
