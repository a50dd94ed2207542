ALTER TABLE goals ADD COLUMN jobs INTEGER;
ALTER TABLE goals ADD COLUMN branch TEXT;
ALTER TABLE goals ADD COLUMN setup_command TEXT;
ALTER TABLE goals ADD COLUMN review INT_FLAG NOT NULL DEFAULT 0;

-- What each todo did to the files. The trees and commits themselves are git's to keep.
CREATE TABLE changes (
    todo INTEGER PRIMARY KEY REFERENCES todos,
    goal_id TEXT NOT NULL,
    phase TEXT NOT NULL CHECK
        (phase IN ('working', 'unlanded', 'queued', 'landing', 'landed', 'sent_back')),
    moved_at REAL NOT NULL,
    place INTEGER NOT NULL DEFAULT 0, -- the event that handed it on or landed it
    workdir TEXT, -- NULL for the project's own folder, wherever that moves to
    branch TEXT,
    -- Where the latest stretch of work began: its files, its HEAD and its horizon.
    origin TEXT,
    head TEXT,
    began REAL NOT NULL,
    crowd REAL NOT NULL DEFAULT 0,
    lacks TEXT_LIST NOT NULL DEFAULT '[]', -- the todos before it whose work was not there
    conflicts TEXT_LIST NOT NULL DEFAULT '[]', -- the files that may hold conflict markers
    -- The change as it was last recorded.
    base TEXT,
    tree TEXT,
    reached TEXT, -- its HEAD, if that had moved
    ended REAL,
    files INTEGER NOT NULL DEFAULT 0,
    added INTEGER NOT NULL DEFAULT 0,
    removed INTEGER NOT NULL DEFAULT 0,
    is_shared INT_FLAG NOT NULL DEFAULT 0,
    is_aside INT_FLAG NOT NULL DEFAULT 0,
    is_landed INT_FLAG NOT NULL DEFAULT 0,
    commit_id TEXT,
    intent TEXT, -- the commit that the branch is about to hold, so that a restart can tell
    author TEXT,
    gate INTEGER, -- its review
    reason TEXT NOT NULL DEFAULT '', -- why it waits, or why it was sent back
    output TEXT
);
CREATE INDEX changes_by_phase ON changes (goal_id, phase, place);
CREATE INDEX changes_by_start ON changes (workdir, began);
CREATE INDEX changes_by_end ON changes (workdir, ended);

CREATE TABLE branches (
    goal_id TEXT NOT NULL REFERENCES goals,
    name TEXT NOT NULL,
    source TEXT, -- the branch that it began on, if we made it
    tip TEXT NOT NULL, -- as it was last seen
    has_landed INT_FLAG NOT NULL DEFAULT 0,
    gate INTEGER, -- asks about work that has gone from it
    taken TEXT, -- the source's latest commit that it holds
    reason TEXT NOT NULL DEFAULT '',
    output TEXT,
    PRIMARY KEY (goal_id, name)
);
