-- Format 4. docs/memory.md describes it. A file with other statements than these is refused, so a change to their text
-- is a new format.

CREATE TABLE changes (
    id INTEGER PRIMARY KEY,
    time REAL NOT NULL,
    sentence TEXT NOT NULL,
    undone INTEGER NOT NULL DEFAULT 0,
    final INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE pictures (
    digest TEXT NOT NULL PRIMARY KEY,
    jpeg BLOB NOT NULL
);

CREATE TABLE lessons (
    id TEXT NOT NULL PRIMARY KEY,
    origin TEXT NOT NULL,
    number INTEGER NOT NULL,
    change_id INTEGER NOT NULL REFERENCES changes,
    kind TEXT NOT NULL,
    word TEXT NOT NULL,
    positive INTEGER NOT NULL,
    evidence TEXT NOT NULL,
    picture TEXT REFERENCES pictures,
    gathered_for TEXT,
    digest TEXT
);
CREATE INDEX lessons_by_origin ON lessons (origin);
CREATE INDEX lessons_by_number ON lessons (number);
CREATE INDEX lessons_by_change ON lessons (change_id);
CREATE INDEX lessons_by_picture ON lessons (picture);

CREATE TABLE appearances (
    lesson_id TEXT NOT NULL REFERENCES lessons ON DELETE CASCADE,
    encoder TEXT NOT NULL,
    digest TEXT NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (lesson_id, encoder)
);

CREATE TABLE retractions (
    lesson_id TEXT NOT NULL REFERENCES lessons ON DELETE CASCADE,
    change_id INTEGER NOT NULL REFERENCES changes,
    PRIMARY KEY (lesson_id, change_id)
);
