CREATE TABLE records (key TEXT PRIMARY KEY, version TEXT NOT NULL, value BLOB NOT NULL) STRICT;
CREATE TABLE logs (log TEXT, position INTEGER, value BLOB NOT NULL, PRIMARY KEY (log, position)) STRICT;
CREATE TABLE indexes (name TEXT, member TEXT, score INTEGER NOT NULL, PRIMARY KEY (name, member)) STRICT, WITHOUT ROWID;
CREATE INDEX indexes_in_order ON indexes (name, score, member);
CREATE TABLE counters (name TEXT PRIMARY KEY, value INTEGER NOT NULL) STRICT, WITHOUT ROWID;
CREATE TABLE blobs (scope TEXT, hash TEXT, value BLOB NOT NULL, PRIMARY KEY (scope, hash)) STRICT;
