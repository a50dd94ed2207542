-- Each form of a todo's change that the owner has opened. `base` and `tree` are git trees.
CREATE TABLE looks (
    todo INTEGER NOT NULL REFERENCES todos,
    tree TEXT NOT NULL,
    base TEXT NOT NULL,
    at REAL NOT NULL,
    turn INTEGER, -- the todo's last, if its work had ended; landing gives that work other trees
    unread TEXT_LIST NOT NULL DEFAULT '[]',
    PRIMARY KEY (todo, tree)
);

-- A mark holds for as long as the file has this version.
CREATE TABLE reviewed_files (
    todo INTEGER NOT NULL REFERENCES todos,
    path TEXT NOT NULL,
    version TEXT NOT NULL,
    PRIMARY KEY (todo, path)
) WITHOUT ROWID;

CREATE TABLE comments (
    id INTEGER PRIMARY KEY,
    todo INTEGER NOT NULL REFERENCES todos,
    text TEXT NOT NULL,
    at REAL NOT NULL,
    sent_at REAL,
    path TEXT,
    blob TEXT,
    side TEXT CHECK (side IN ('old', 'new')),
    first INTEGER,
    last INTEGER,
    quote TEXT NOT NULL DEFAULT ''
);
CREATE INDEX comments_by_todo ON comments (todo, sent_at);
