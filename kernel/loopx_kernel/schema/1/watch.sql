-- A monitor is also a card, whose wake_at says when it is next due.
CREATE TABLE monitors (
    number INTEGER PRIMARY KEY REFERENCES todos,
    provider TEXT NOT NULL,
    target TEXT NOT NULL,
    cadence_seconds REAL NOT NULL,
    timeout_seconds REAL NOT NULL,
    expires_at REAL,
    follow_up TEXT,
    act_on TEXT,
    until TEXT,
    digest TEXT,
    raised TEXT_LIST NOT NULL DEFAULT '[]',
    polls INTEGER NOT NULL DEFAULT 0,
    polled_at REAL,
    outcome TEXT,
    seen TEXT NOT NULL DEFAULT '',
    quiet_polls INTEGER NOT NULL DEFAULT 0,
    failures INTEGER NOT NULL DEFAULT 0
);

-- Events that the owner has yet to be told of. A row commits with its event, and goes once sent.
CREATE TABLE notices (
    event INTEGER PRIMARY KEY,
    due_at REAL NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    failure TEXT NOT NULL DEFAULT ''
);
