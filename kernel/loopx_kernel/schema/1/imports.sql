-- What a file last said about each todo imported from it. The next import applies only what
-- differs from this, so it undoes nothing that was done here meanwhile.
CREATE TABLE imports (
    todo INTEGER PRIMARY KEY REFERENCES todos,
    key TEXT NOT NULL, -- this and the next four are digests
    short_key TEXT,
    likeness TEXT,
    title_digest TEXT NOT NULL,
    description_digest TEXT NOT NULL,
    priority INTEGER,
    status TEXT NOT NULL,
    reason TEXT NOT NULL DEFAULT ''
);

CREATE TABLE imported_dependencies (
    todo INTEGER NOT NULL REFERENCES todos,
    needs INTEGER NOT NULL REFERENCES todos,
    PRIMARY KEY (todo, needs)
) WITHOUT ROWID;
