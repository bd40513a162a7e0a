-- docs/journal.md describes this table. With it, `rollups` and `sources` hold nothing that cannot be made again.

CREATE TABLE counted (
    session TEXT PRIMARY KEY,
    record  TEXT NOT NULL -- JSON: what the session's transcript shows beyond its events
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
