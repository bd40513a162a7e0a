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
