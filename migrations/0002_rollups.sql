-- docs/journal.md describes these tables. `rollups` and `sources` are caches, which the next `audit` fills again.

CREATE TABLE rollups (
    session TEXT PRIMARY KEY,
    seq     INTEGER NOT NULL, -- with `hash`, the last event that it covers
    hash    BLOB NOT NULL,
    rollup  TEXT NOT NULL     -- JSON
);

CREATE TABLE sources (
    path_hash BLOB PRIMARY KEY,
    pending   INTEGER NOT NULL, -- 1 if the file's requests were counted, but it was not imported
    source    TEXT NOT NULL     -- JSON
);

CREATE TABLE identity (
    id TEXT NOT NULL -- random, and made by the first export, which names its files by it
);

CREATE TABLE exports (
    destination BLOB NOT NULL, -- the hash of a collector's URL
    session     TEXT NOT NULL,
    progress    TEXT NOT NULL, -- JSON
    PRIMARY KEY (destination, session)
) WITHOUT ROWID;
