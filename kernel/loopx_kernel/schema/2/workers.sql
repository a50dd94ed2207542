-- How many workers the run has in worktrees. With none, it has one that works in place.
ALTER TABLE runs ADD COLUMN jobs INTEGER NOT NULL DEFAULT 0;
-- Whose engine resumes_at is about: the worker's or the critic's.
ALTER TABLE runs ADD COLUMN limited_role TEXT NOT NULL DEFAULT 'worker';
-- The tip of the goal's branch, if the goal's check failed there before any work.
ALTER TABLE runs ADD COLUMN red_tip TEXT;

-- Two workers in one folder would undo each other's work, and a goal has one merge queue.
DROP INDEX one_running_run;
CREATE UNIQUE INDEX one_run_in_place ON runs (state) WHERE state = 'running' AND jobs = 0;
CREATE UNIQUE INDEX one_run_of_a_goal ON runs (goal_id) WHERE state = 'running';

ALTER TABLE cycles ADD COLUMN agent TEXT NOT NULL DEFAULT 'runner';
-- The worker's worktree. A cycle in place has none.
ALTER TABLE cycles ADD COLUMN workdir TEXT;
CREATE INDEX cycles_in_progress ON cycles (id) WHERE ended_at IS NULL;
