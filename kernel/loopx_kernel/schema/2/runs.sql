ALTER TABLE runs ADD COLUMN output TEXT;
ALTER TABLE cycles ADD COLUMN output TEXT;
-- The check that a broken_check gate is about, which the todo that it holds may no longer have.
ALTER TABLE cycles ADD COLUMN failing_check TEXT;
CREATE INDEX cycles_with_failing_check ON cycles (failing_check) WHERE failing_check IS NOT NULL;

-- The engines that had a sandbox when the project was opened. In format 1 only these two did.
ALTER TABLE run_opening ADD COLUMN sandboxed TEXT_LIST NOT NULL DEFAULT '[]';
UPDATE run_opening SET sandboxed = '["codex","claude"]';

-- With these, a run's folder is found again after the project or its worktree has moved.
ALTER TABLE runs ADD COLUMN root TEXT;
ALTER TABLE runs ADD COLUMN way TEXT_LIST NOT NULL DEFAULT '[]';
UPDATE runs SET root = workdir
    WHERE instr((SELECT file FROM pragma_database_list WHERE name = 'main'), workdir || '/.loopx/') = 1;

-- The check made the trespass, so approving it makes those files the check's output.
ALTER TABLE cycles ADD COLUMN is_checks_doing INT_FLAG NOT NULL DEFAULT 0;

-- It now says that the run is waiting out a limit, and no longer that it once did.
UPDATE runs SET resumes_at = NULL WHERE ended_at IS NOT NULL;

UPDATE gates SET kind = CASE (SELECT result FROM cycles WHERE gate = gates.number)
        WHEN 'trespass' THEN 'trespass' WHEN 'question' THEN 'question' ELSE 'out_of_cycles' END
    WHERE number IN (SELECT gate FROM cycles);
UPDATE gates SET kind = 'sign_in' WHERE agent = 'runner'
    AND (SELECT created_by = 'kernel' FROM todos WHERE number = gates.number);
-- Approving such a gate overruled the critic's last word, which it showed.
UPDATE gates SET verdict = (SELECT max(e.id) FROM cycles c JOIN evidence e USING (todo)
        WHERE c.gate = gates.number AND e.kind = 'verdict' AND e.turn <= c.turn
        AND e.passed IS NOT 1)
    WHERE kind = 'out_of_cycles';

-- Format 1 pasted what programs printed into its sentences. Each of these phrases came just before.
CREATE TEMP TABLE lead_ins (phrase TEXT, kept TEXT);
INSERT INTO lead_ins VALUES
    (' May it be tried again? Last note: check ', ' May it be tried again?'),
    (' May it be tried again? Last note: The worker failed: ', ' May it be tried again?'),
    (' May it be tried again? Last note: The critic ', ' May it be tried again?'),
    ('The worker failed: ', 'The worker failed.'),
    ('The critic failed: ', 'The critic failed.'),
    ('The critic gave no clear verdict. It said: ', 'The critic gave no clear verdict.'),
    (') could not sign in: ', ') could not sign in.'),
    (') cannot run: ', ') cannot run.'),
    ('Rate limited or offline until ', 'Rate limited or offline.');

CREATE TEMP TABLE sentences (source TEXT, id INTEGER, whole TEXT);
INSERT INTO sentences
    SELECT 'cycles', id, notes FROM cycles
        WHERE result IN ('worker_failed', 'no_verdict', 'interrupted', 'rate_limited')
    UNION ALL SELECT 'runs', id, reason FROM runs
    UNION ALL SELECT 'todos', number, title FROM todos
        WHERE number IN (SELECT number FROM gates WHERE kind IN ('out_of_cycles', 'sign_in'))
    UNION ALL SELECT 'evidence', id, text FROM evidence
        WHERE (author, kind) IN (VALUES ('runner', 'blocker'), ('critic', 'verdict'))
        AND passed IS NULL
    UNION ALL SELECT 'events', id, text FROM events
        WHERE actor = 'kernel' OR (kind = 'evidence_added' AND actor IN ('runner', 'critic')
            AND (SELECT kind <> 'observation' AND passed IS NULL FROM evidence
                WHERE id = json_extract(data, '$.evidence')));

CREATE TEMP TABLE cuts (source TEXT, id INTEGER, place INTEGER, sentence TEXT, output TEXT,
    PRIMARY KEY (source, id));
-- Beside min(), the other columns come from the row that has the minimum.
INSERT INTO cuts SELECT source, id, min(instr(whole, phrase)),
        substr(whole, 1, instr(whole, phrase) - 1) || kept,
        substr(whole, instr(whole, phrase) + length(phrase))
    FROM sentences JOIN lead_ins ON instr(whole, phrase) GROUP BY source, id;

UPDATE cycles SET (notes, output) =
    (SELECT sentence, output FROM cuts WHERE source = 'cycles' AND id = cycles.id)
    WHERE id IN (SELECT id FROM cuts WHERE source = 'cycles');
UPDATE cycles SET output = substr(notes, instr(notes, char(10)) + 1),
    notes = substr(notes, 1, instr(notes, char(10)) - 1)
    WHERE result = 'check_failed' AND instr(notes, char(10));
UPDATE runs SET (reason, output) =
    (SELECT sentence, output FROM cuts WHERE source = 'runs' AND id = runs.id)
    WHERE id IN (SELECT id FROM cuts WHERE source = 'runs');
UPDATE evidence SET (text, output) =
    (SELECT sentence, output FROM cuts WHERE source = 'evidence' AND id = evidence.id)
    WHERE id IN (SELECT id FROM cuts WHERE source = 'evidence');
UPDATE events SET text = (SELECT sentence FROM cuts WHERE source = 'events' AND id = events.id)
    WHERE id IN (SELECT id FROM cuts WHERE source = 'events');

-- The notes in a gate's context hold output unless the critic had the last word.
CREATE TEMP TABLE quoting AS SELECT gate AS number FROM cycles
    WHERE gate IS NOT NULL AND result IN ('check_failed', 'worker_failed');
UPDATE gates SET output = (SELECT output FROM cuts WHERE source = 'todos' AND id = gates.number)
    WHERE number IN (SELECT id FROM cuts WHERE source = 'todos');
UPDATE gates SET output = (SELECT description FROM todos WHERE number = gates.number)
    WHERE number IN quoting;
UPDATE todos SET description = '' WHERE number IN quoting;
UPDATE todos SET title = (SELECT sentence FROM cuts WHERE source = 'todos' AND id = todos.number)
    WHERE number IN (SELECT id FROM cuts WHERE source = 'todos');

DROP TABLE lead_ins;
DROP TABLE sentences;
DROP TABLE cuts;
DROP TABLE quoting;
