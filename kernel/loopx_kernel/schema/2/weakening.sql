-- What the change does to weaken the tests, one line for each file.
ALTER TABLE changes ADD COLUMN warnings TEXT_LIST NOT NULL DEFAULT '[]';
