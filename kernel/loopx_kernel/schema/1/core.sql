-- TEXT_LIST is a JSON array of strings, TEXT_JSON an object and INT_FLAG a boolean.
-- Columns and tables marked "derived" are kept by the triggers below, whichever code path writes.

CREATE TABLE budgets (
    id TEXT PRIMARY KEY,
    slots INTEGER NOT NULL DEFAULT 100 CHECK (slots >= 0),
    window_seconds INTEGER NOT NULL DEFAULT 86400 CHECK (window_seconds > 0),
    compute REAL NOT NULL DEFAULT 1 CHECK (compute BETWEEN 0 AND 1),
    max_tokens INTEGER,
    max_cost REAL,
    max_turns INTEGER,
    deadline REAL,
    turns INTEGER NOT NULL DEFAULT 0, -- derived
    tokens INTEGER NOT NULL DEFAULT 0, -- derived
    cost REAL NOT NULL DEFAULT 0 -- derived
) WITHOUT ROWID;

CREATE TABLE goals (
    id TEXT PRIMARY KEY,
    objective TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'active'
        CHECK (status IN ('active', 'paused', 'finished', 'archived')),
    reason TEXT NOT NULL DEFAULT '',
    write_scope TEXT_LIST NOT NULL DEFAULT '[]',
    check_command TEXT,
    check_seconds INTEGER NOT NULL DEFAULT 1800,
    notify_command TEXT,
    stuck_limit INTEGER NOT NULL DEFAULT 3,
    lease_seconds INTEGER NOT NULL DEFAULT 2700,
    budget_id TEXT NOT NULL REFERENCES budgets,
    next_action TEXT NOT NULL DEFAULT '',
    roster_fixed INT_FLAG NOT NULL DEFAULT 0,
    created_by TEXT NOT NULL,
    created_at REAL NOT NULL,
    changed_at REAL NOT NULL DEFAULT 0,
    last_change INTEGER NOT NULL DEFAULT 0,
    version INTEGER NOT NULL DEFAULT 1
) WITHOUT ROWID;

CREATE TABLE agents (
    goal_id TEXT NOT NULL REFERENCES goals,
    id TEXT NOT NULL,
    capabilities TEXT_LIST NOT NULL DEFAULT '[]',
    on_roster INT_FLAG NOT NULL DEFAULT 0,
    last_seen REAL,
    acked_rrule TEXT,
    turns INTEGER NOT NULL DEFAULT 0, -- derived
    slots INTEGER NOT NULL DEFAULT 0, -- derived
    tokens INTEGER NOT NULL DEFAULT 0, -- derived
    cost REAL NOT NULL DEFAULT 0, -- derived
    PRIMARY KEY (goal_id, id)
) WITHOUT ROWID;

CREATE TABLE todos (
    number INTEGER PRIMARY KEY,
    alias TEXT, -- the id that it had in LoopX
    goal_id TEXT NOT NULL REFERENCES goals,
    kind TEXT NOT NULL DEFAULT 'agent' CHECK (kind IN ('agent', 'owner', 'gate', 'monitor')),
    title TEXT NOT NULL,
    priority INTEGER NOT NULL DEFAULT 2 CHECK (priority BETWEEN 0 AND 4),
    rank REAL NOT NULL,
    status TEXT NOT NULL DEFAULT 'open'
        CHECK (status IN ('open', 'blocked', 'deferred', 'done', 'dropped')),
    reason TEXT NOT NULL DEFAULT '',
    stopped_by TEXT,
    resume_when TEXT,
    wake_at REAL,
    assignee TEXT,
    excluded TEXT_LIST NOT NULL DEFAULT '[]',
    capabilities TEXT_LIST NOT NULL DEFAULT '[]',
    write_scope TEXT_LIST NOT NULL DEFAULT '[]',
    check_command TEXT,
    risk TEXT,
    label TEXT,
    step TEXT, -- the lane step whose evidence it must supply
    follows INTEGER,
    superseded_by INTEGER,
    created_by TEXT NOT NULL,
    created_at REAL NOT NULL,
    closed_by TEXT,
    closed_at REAL,
    version INTEGER NOT NULL DEFAULT 1,
    -- The lease lives in the row, so a todo cannot have two.
    holder TEXT,
    leased_at REAL,
    lease_expires REAL,
    lease_seconds INTEGER,
    lease_version INTEGER NOT NULL DEFAULT 0,
    lease_key TEXT,
    lease_scope TEXT_LIST NOT NULL DEFAULT '[]',
    last_turn INTEGER,
    judged_after INTEGER NOT NULL DEFAULT 0, -- turns up to this one came before the owner's answer
    waived_verdict INTEGER NOT NULL DEFAULT 0, -- the owner has overruled verdicts up to this one
    stuck INT_FLAG NOT NULL DEFAULT 0, -- goes behind a gate if its turn ends as it stands
    unmet INTEGER NOT NULL DEFAULT 0, -- derived
    open_gates INTEGER NOT NULL DEFAULT 0, -- derived
    id TEXT AS (coalesce(alias, printf('todo_%03d', number))),
    stage TEXT AS (CASE
        WHEN closed_at IS NOT NULL THEN 'done'
        WHEN status <> 'open' OR unmet OR open_gates OR kind = 'monitor' THEN 'waiting'
        WHEN holder IS NOT NULL THEN 'running'
        WHEN kind = 'agent' THEN 'ready'
        ELSE 'needs_you' END) STORED,
    -- Todos with the same fit suit the same agents, so a search can skip them together.
    fit TEXT AS (coalesce(assignee, '') || excluded || capabilities || write_scope) STORED,
    description TEXT NOT NULL DEFAULT '',
    CHECK ((holder IS NULL) = (lease_expires IS NULL)),
    CHECK ((closed_at IS NULL) = (status IN ('open', 'blocked', 'deferred'))),
    CHECK (holder IS NULL OR status = 'open')
);
CREATE INDEX todos_in_order ON todos (goal_id, stage, priority, rank);
CREATE INDEX ready_by_fit ON todos (goal_id, fit, priority, rank) WHERE stage = 'ready';
CREATE INDEX todos_closed ON todos (goal_id, closed_at) WHERE closed_at IS NOT NULL;
CREATE INDEX todos_by_title ON todos (goal_id, title) WHERE closed_at IS NULL;
CREATE INDEX todos_by_holder ON todos (holder, goal_id, stage, priority, rank)
    WHERE holder IS NOT NULL;
CREATE INDEX todos_by_expiry ON todos (goal_id, lease_expires) WHERE holder IS NOT NULL;
CREATE INDEX todos_with_scoped_lease ON todos (number) WHERE lease_scope <> '[]';
CREATE INDEX todos_deferred ON todos (resume_when) WHERE status = 'deferred';
CREATE INDEX todos_by_wake ON todos (goal_id, wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX todos_stuck ON todos (goal_id) WHERE stuck;
CREATE INDEX todos_following ON todos (follows) WHERE follows IS NOT NULL;
CREATE UNIQUE INDEX todos_by_alias ON todos (alias, goal_id) WHERE alias IS NOT NULL;

CREATE TABLE dependencies (
    todo INTEGER NOT NULL REFERENCES todos,
    needs INTEGER NOT NULL REFERENCES todos,
    PRIMARY KEY (todo, needs)
) WITHOUT ROWID;
CREATE INDEX dependants ON dependencies (needs);

-- A gate is also a card: its question is the title of the todo with the same number.
CREATE TABLE gates (
    number INTEGER PRIMARY KEY REFERENCES todos,
    goal_id TEXT NOT NULL,
    options TEXT_LIST NOT NULL DEFAULT '[]',
    covers TEXT NOT NULL CHECK (covers IN ('todos', 'agent', 'goal')),
    agent TEXT,
    topic TEXT, -- the named decision that it asks for
    decision TEXT CHECK (decision IN ('approve', 'reject')),
    choice TEXT,
    note TEXT NOT NULL DEFAULT '',
    answered_at REAL,
    binding INT_FLAG NOT NULL DEFAULT 1 -- open, or a rejection that still stops its agent
);
CREATE INDEX gates_binding ON gates (goal_id, covers, agent) WHERE binding;
CREATE INDEX gates_by_answer ON gates (goal_id, answered_at);
CREATE INDEX wide_gates ON gates (goal_id, answered_at) WHERE covers <> 'todos';

CREATE TABLE holds (
    todo INTEGER NOT NULL REFERENCES todos,
    gate INTEGER NOT NULL REFERENCES gates,
    PRIMARY KEY (todo, gate)
) WITHOUT ROWID;
CREATE INDEX holds_by_gate ON holds (gate);

CREATE TABLE turns (
    id INTEGER PRIMARY KEY,
    goal_id TEXT NOT NULL,
    budget_id TEXT NOT NULL REFERENCES budgets,
    todo INTEGER REFERENCES todos,
    agent TEXT NOT NULL,
    instance_id TEXT,
    started_at REAL NOT NULL,
    slots INTEGER NOT NULL DEFAULT 1,
    tokens INTEGER NOT NULL DEFAULT 0,
    cost REAL NOT NULL DEFAULT 0,
    stuck_limit INTEGER NOT NULL DEFAULT 3,
    written_back INT_FLAG NOT NULL DEFAULT 0,
    progressed INT_FLAG NOT NULL DEFAULT 0,
    failed INT_FLAG NOT NULL DEFAULT 0,
    excused INT_FLAG NOT NULL DEFAULT 0,
    carried_on INT_FLAG NOT NULL DEFAULT 0, -- its agent has brought new evidence since it settled
    outcome TEXT,
    settled_at REAL,
    voided_at REAL,
    charged INTEGER AS (CASE WHEN voided_at IS NULL THEN slots ELSE 0 END) STORED
);
CREATE INDEX turns_in_window ON turns (budget_id, started_at);
CREATE INDEX turns_by_agent ON turns (agent, goal_id);
CREATE INDEX turns_by_todo ON turns (todo);
CREATE UNIQUE INDEX turns_by_instance ON turns (agent, instance_id, goal_id)
    WHERE instance_id IS NOT NULL;

CREATE TABLE evidence (
    id INTEGER PRIMARY KEY,
    goal_id TEXT NOT NULL,
    todo INTEGER NOT NULL REFERENCES todos,
    kind TEXT NOT NULL,
    author TEXT NOT NULL,
    at REAL NOT NULL,
    turn INTEGER,
    passed INT_FLAG,
    command TEXT,
    tree TEXT,
    workdir TEXT,
    text TEXT NOT NULL
);
CREATE INDEX evidence_by_todo ON evidence (todo);
CREATE INDEX evidence_by_goal ON evidence (goal_id);

CREATE TABLE events (
    id INTEGER PRIMARY KEY,
    at REAL NOT NULL,
    goal_id TEXT NOT NULL,
    todo INTEGER,
    actor TEXT NOT NULL,
    kind TEXT NOT NULL,
    text TEXT NOT NULL DEFAULT '',
    data TEXT_JSON NOT NULL DEFAULT '{}'
);
CREATE INDEX events_by_goal ON events (goal_id);
CREATE INDEX events_by_todo ON events (todo) WHERE todo IS NOT NULL;

CREATE TABLE stage_counts ( -- derived
    goal_id TEXT NOT NULL,
    stage TEXT NOT NULL,
    todos INTEGER NOT NULL,
    PRIMARY KEY (goal_id, stage)
) WITHOUT ROWID;

-- Slots per minute, so that adding up a window costs the same however many turns it holds.
CREATE TABLE spend ( -- derived
    budget_id TEXT NOT NULL,
    minute INTEGER NOT NULL,
    slots INTEGER NOT NULL,
    unsettled INTEGER NOT NULL,
    PRIMARY KEY (budget_id, minute)
) WITHOUT ROWID;

CREATE TRIGGER count_new_todo AFTER INSERT ON todos BEGIN
    INSERT INTO stage_counts VALUES (new.goal_id, new.stage, 1)
        ON CONFLICT (goal_id, stage) DO UPDATE SET todos = todos + 1;
END;

CREATE TRIGGER count_moved_todo AFTER UPDATE OF status, closed_at, holder, unmet, open_gates, kind
ON todos WHEN new.stage <> old.stage BEGIN
    INSERT INTO stage_counts VALUES (old.goal_id, old.stage, -1), (new.goal_id, new.stage, 1)
        ON CONFLICT (goal_id, stage) DO UPDATE SET todos = todos + excluded.todos;
END;

CREATE TRIGGER pass_on_closing AFTER UPDATE OF closed_at ON todos
WHEN (new.closed_at IS NULL) <> (old.closed_at IS NULL) BEGIN
    UPDATE todos SET unmet = unmet + (new.closed_at IS NULL) * 2 - 1
        WHERE number IN (SELECT todo FROM dependencies WHERE needs = new.number);
    UPDATE todos SET open_gates = open_gates + (new.closed_at IS NULL) * 2 - 1
        WHERE number IN (SELECT todo FROM holds WHERE gate = new.number);
END;

CREATE TRIGGER count_new_dependency AFTER INSERT ON dependencies BEGIN
    UPDATE todos SET unmet = unmet + 1 WHERE number = new.todo
        AND (SELECT closed_at IS NULL FROM todos WHERE number = new.needs);
END;

CREATE TRIGGER count_removed_dependency AFTER DELETE ON dependencies BEGIN
    UPDATE todos SET unmet = unmet - 1 WHERE number = old.todo
        AND (SELECT closed_at IS NULL FROM todos WHERE number = old.needs);
END;

CREATE TRIGGER count_new_hold AFTER INSERT ON holds BEGIN
    UPDATE todos SET open_gates = open_gates + 1 WHERE number = new.todo
        AND (SELECT closed_at IS NULL FROM todos WHERE number = new.gate);
END;

CREATE TRIGGER count_new_turn AFTER INSERT ON turns BEGIN
    INSERT INTO spend VALUES (new.budget_id, CAST(new.started_at / 60 AS INTEGER),
            new.charged, new.charged * (new.settled_at IS NULL))
        ON CONFLICT (budget_id, minute) DO UPDATE
        SET slots = slots + excluded.slots, unsettled = unsettled + excluded.unsettled;
    UPDATE budgets SET turns = turns + (new.voided_at IS NULL),
        tokens = tokens + new.tokens, cost = cost + new.cost WHERE id = new.budget_id;
    UPDATE agents SET turns = turns + 1, slots = slots + new.charged, tokens = tokens + new.tokens,
        cost = cost + new.cost WHERE goal_id = new.goal_id AND id = new.agent;
END;

CREATE TRIGGER count_changed_turn
AFTER UPDATE OF budget_id, slots, tokens, cost, settled_at, voided_at ON turns BEGIN
    INSERT INTO spend VALUES
        (old.budget_id, CAST(old.started_at / 60 AS INTEGER),
            -old.charged, -old.charged * (old.settled_at IS NULL)),
        (new.budget_id, CAST(new.started_at / 60 AS INTEGER),
            new.charged, new.charged * (new.settled_at IS NULL))
        ON CONFLICT (budget_id, minute) DO UPDATE
        SET slots = slots + excluded.slots, unsettled = unsettled + excluded.unsettled;
    UPDATE budgets SET turns = turns - (old.voided_at IS NULL),
        tokens = tokens - old.tokens, cost = cost - old.cost WHERE id = old.budget_id;
    UPDATE budgets SET turns = turns + (new.voided_at IS NULL),
        tokens = tokens + new.tokens, cost = cost + new.cost WHERE id = new.budget_id;
    UPDATE agents SET slots = slots + new.charged - old.charged,
        tokens = tokens + new.tokens - old.tokens, cost = cost + new.cost - old.cost
        WHERE goal_id = new.goal_id AND id = new.agent;
END;
