-- docs/journal.md describes these tables.

CREATE TABLE erased_phrases (
    bytes       INTEGER NOT NULL, -- the length of a phrase that must not be stored again
    fingerprint INTEGER NOT NULL, -- 40 bits of its rolling hash
    PRIMARY KEY (bytes, fingerprint)
) WITHOUT ROWID;
