CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    goal_id TEXT NOT NULL REFERENCES goals,
    title TEXT NOT NULL,
    state TEXT NOT NULL DEFAULT 'queued' CHECK (state IN
        ('queued', 'running', 'waiting', 'finished', 'stopped', 'failed', 'cancelled')),
    reason TEXT NOT NULL DEFAULT '',
    workdir TEXT NOT NULL,
    plan_path TEXT,
    is_attended INT_FLAG NOT NULL,
    is_limited INT_FLAG NOT NULL,
    is_cancelled INT_FLAG NOT NULL DEFAULT 0,
    rate_limits INTEGER NOT NULL DEFAULT 0,
    resumes_at REAL,
    created_by TEXT NOT NULL,
    created_at REAL NOT NULL,
    started_at REAL,
    ended_at REAL,
    cycles INTEGER NOT NULL DEFAULT 0,
    tokens INTEGER NOT NULL DEFAULT 0,
    cost REAL NOT NULL DEFAULT 0,
    settings TEXT_JSON NOT NULL,
    plan_text TEXT,
    CHECK ((ended_at IS NULL) = (state IN ('queued', 'running', 'waiting')))
);
-- Two workers in one folder would undo each other's work.
CREATE UNIQUE INDEX one_running_run ON runs (state) WHERE state = 'running';
CREATE INDEX runs_live ON runs (id) WHERE ended_at IS NULL;
CREATE INDEX runs_by_goal ON runs (goal_id);

-- The todos of a run that is limited to a task or a plan.
CREATE TABLE run_todos (
    run INTEGER NOT NULL REFERENCES runs,
    todo INTEGER NOT NULL REFERENCES todos,
    PRIMARY KEY (run, todo)
) WITHOUT ROWID;

CREATE TABLE cycles (
    id INTEGER PRIMARY KEY,
    run INTEGER NOT NULL REFERENCES runs,
    todo INTEGER NOT NULL REFERENCES todos,
    turn INTEGER NOT NULL REFERENCES turns,
    number INTEGER NOT NULL,
    result TEXT,
    started_at REAL NOT NULL,
    ended_at REAL,
    tokens INTEGER NOT NULL DEFAULT 0,
    cost REAL NOT NULL DEFAULT 0,
    baseline TEXT NOT NULL,
    checkpoint TEXT,
    terms TEXT_JSON NOT NULL DEFAULT '{}',
    gate INTEGER REFERENCES gates,
    trespasses TEXT_LIST NOT NULL DEFAULT '[]',
    notes TEXT NOT NULL DEFAULT ''
);
CREATE INDEX cycles_by_run ON cycles (run, id, result);
CREATE INDEX cycles_by_todo ON cycles (todo);
CREATE INDEX cycles_with_trespasses ON cycles (id) WHERE trespasses <> '[]';

-- With its one row, the owner has opened the project to runs that agents queue.
CREATE TABLE run_opening (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    settings TEXT_JSON NOT NULL
);
