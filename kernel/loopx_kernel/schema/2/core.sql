-- What a program printed is kept in columns named "output", and nowhere else. See
-- Database.publishing.
ALTER TABLE evidence ADD COLUMN output TEXT;
-- The files that a check writes each time it runs.
ALTER TABLE evidence ADD COLUMN writes TEXT_LIST NOT NULL DEFAULT '[]';

UPDATE evidence SET output = substr(text, instr(text, char(10)) + 1),
    text = substr(text, 1, instr(text, char(10)) - 1)
    WHERE kind = 'check' AND instr(text, char(10));
UPDATE events SET text = substr(text, 1, instr(text, char(10)) - 1)
    WHERE kind = 'evidence_added' AND instr(text, char(10)) AND data LIKE '%"of_kind":"check"%';

ALTER TABLE gates ADD COLUMN kind TEXT NOT NULL DEFAULT 'question';
ALTER TABLE gates ADD COLUMN output TEXT;
-- The failed review that the gate showed, and that its approval therefore overrules.
ALTER TABLE gates ADD COLUMN verdict INTEGER;

-- Format 1 told the kernel's gates apart only by their wording.
UPDATE gates SET kind = 'risk' WHERE (SELECT created_by = 'kernel'
    AND title GLOB 'May this * work go ahead: *' FROM todos WHERE number = gates.number);
UPDATE gates SET kind = 'stuck' WHERE (SELECT created_by = 'kernel'
    AND title GLOB 'todo_* is stuck after * in a row (*' FROM todos WHERE number = gates.number);
UPDATE gates SET output = (SELECT nullif(description, '') FROM todos WHERE number = gates.number),
    verdict = (SELECT max(e.id) FROM holds h JOIN evidence e USING (todo)
        JOIN todos card ON card.number = h.gate
        WHERE h.gate = gates.number AND e.kind = 'verdict' AND e.at <= card.created_at
        AND instr(card.description, substr(e.text, 1, 200)))
    WHERE kind = 'stuck';
UPDATE todos SET description = '' WHERE number IN (SELECT number FROM gates WHERE kind = 'stuck');

-- Where the turn was taken, and when by the clock that files keep.
ALTER TABLE turns ADD COLUMN workdir TEXT;
ALTER TABLE turns ADD COLUMN files_since REAL;
-- The files as they were when their change was counted as the turn's progress.
ALTER TABLE turns ADD COLUMN tree TEXT;
-- How many quick retries of a completion led up to it.
ALTER TABLE turns ADD COLUMN retries INTEGER NOT NULL DEFAULT 0;
-- Without these, 0 tokens and a cost of 0 mean that nobody knows.
ALTER TABLE turns ADD COLUMN has_tokens INT_FLAG NOT NULL DEFAULT 0;
ALTER TABLE turns ADD COLUMN has_cost INT_FLAG NOT NULL DEFAULT 0;
UPDATE turns SET has_tokens = tokens > 0, has_cost = cost > 0 WHERE tokens OR cost;

-- Turns after this one must be metered against the caps. NULL once the owner has been asked.
ALTER TABLE budgets ADD COLUMN metered_after INTEGER;
UPDATE budgets SET metered_after = (SELECT coalesce(max(id), 0) FROM turns)
    WHERE max_tokens IS NOT NULL OR max_cost IS NOT NULL;
CREATE INDEX turns_without_tokens ON turns (budget_id) WHERE NOT has_tokens;
CREATE INDEX turns_without_cost ON turns (budget_id) WHERE NOT has_cost;
