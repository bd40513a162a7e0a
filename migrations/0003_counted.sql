-- docs/journal.md describes these tables. With `counted`, `rollups` and `sources` hold nothing that cannot be made again.

CREATE TABLE counted (
    session TEXT PRIMARY KEY,
    record  TEXT NOT NULL -- JSON: what the session's transcript shows beyond its events
) WITHOUT ROWID;

CREATE TABLE savings (
    session TEXT PRIMARY KEY,
    saving  TEXT NOT NULL -- JSON; a cache for `governor status`
) WITHOUT ROWID;

INSERT INTO counted
SELECT session, json_object(
    'requests', json((
        SELECT json_group_array(json(value)) FROM json_each(rollup, '$.requests') WHERE value ->> 0 IS NULL
    )),
    'isSubAgent', json(iif(rollup ->> 'isSubAgent', 'true', 'false')),
    'replacedBy', rollup ->> 'replacedBy'
)
FROM rollups WHERE json_valid(rollup);

-- A cache, which `search` fills. Each row has a Bloom filter over a range of rows in another table.
CREATE TABLE search_index (
    source TEXT NOT NULL,    -- `texts` or `events`
    first  INTEGER NOT NULL, -- the rowids at which the range begins and ends
    last   INTEGER NOT NULL,
    hash   BLOB NOT NULL,    -- that of the row `last`
    filter BLOB NOT NULL,
    PRIMARY KEY (source, last)
);
