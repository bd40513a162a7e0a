-- docs/journal.md describes these tables.

CREATE TABLE blocked_phrases (
    bytes       INTEGER NOT NULL, -- the length of a phrase that must not be stored again
    fingerprint INTEGER NOT NULL, -- 40 bits of its rolling hash
    only_whole  INTEGER NOT NULL, -- 1 if a longer text may hold it
    PRIMARY KEY (bytes, fingerprint, only_whole)
) WITHOUT ROWID;

CREATE TABLE forgotten_replies (
    fingerprint INTEGER PRIMARY KEY -- 64 bits of a hash by which a copy of a forgotten conversation is recognised
);

-- A cache, which reports fill.
CREATE TABLE audits (
    session TEXT PRIMARY KEY,
    rows    BLOB NOT NULL -- a row for each request, result and prompt, with no text
);

DROP TABLE savings;

-- The roll-ups of earlier formats are made again.
DROP TABLE rollups;
CREATE TABLE rollups (
    session TEXT PRIMARY KEY,
    seq     INTEGER NOT NULL, -- with `hash`, the last event that it covers
    hash    BLOB NOT NULL,
    rollup  TEXT NOT NULL     -- JSON
);

-- What live sessions have spent, for their budgets. It outlasts a session that is dropped.
CREATE TABLE spending (
    quarter    INTEGER NOT NULL, -- the quarter of an hour since 1970, so that a day in any time zone is a range
    session    TEXT NOT NULL,
    holder     TEXT NOT NULL,    -- the session whose budget it has used
    millionths INTEGER NOT NULL, -- of a US dollar
    PRIMARY KEY (quarter, session, holder)
) WITHOUT ROWID;

CREATE INDEX spending_by_holder ON spending (holder);
CREATE INDEX spending_by_session ON spending (session);

-- A cache, which `sessions` fills.
CREATE TABLE listing (
    session TEXT PRIMARY KEY,
    line    TEXT NOT NULL, -- JSON: what its requests add up to
    ties    BLOB NOT NULL  -- hashes of what it may have in common with other sessions
);

-- Which texts each session holds, so that an erasure need not read every event. The rows without a session list the
-- texts that perhaps no session holds. Without `keys`, such a row stands for all texts.
CREATE TABLE holdings (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    session TEXT,
    part    INTEGER,          -- a session has a row for each range of its events
    events  INTEGER NOT NULL, -- how many of its events the row covers
    keys    BLOB,             -- the first 8 bytes of each text's hash
    UNIQUE (session, part)
);

INSERT INTO holdings (events) SELECT 0 WHERE EXISTS (SELECT 1 FROM texts);
