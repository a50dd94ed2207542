-- The name that this conversation had before its host gave it a new id.
ALTER TABLE conversations ADD COLUMN continues TEXT;
-- The worktree in which it goes by its plain name, until it has taken a turn somewhere.
ALTER TABLE conversations ADD COLUMN home TEXT;
-- The background jobs that its todo waits for, and until when.
ALTER TABLE conversations ADD COLUMN waits_for TEXT_LIST NOT NULL DEFAULT '[]';
ALTER TABLE conversations ADD COLUMN waits_until REAL;
