-- Format 1 masked no secrets. This runs last, and masks those that the upgrading process can see.
UPDATE goals SET objective = masked(objective, 'prose')
    WHERE objective <> masked(objective, 'prose');
UPDATE goals SET reason = masked(reason, 'prose') WHERE reason <> masked(reason, 'prose');
UPDATE goals SET next_action = masked(next_action, 'prose')
    WHERE next_action <> masked(next_action, 'prose');
UPDATE todos SET title = masked(title, 'prose') WHERE title <> masked(title, 'prose');
UPDATE todos SET description = masked(description, 'prose')
    WHERE description <> masked(description, 'prose');
UPDATE todos SET reason = masked(reason, 'prose') WHERE reason <> masked(reason, 'prose');
UPDATE todos SET label = masked(label, 'prose') WHERE label <> masked(label, 'prose');
UPDATE gates SET topic = masked(topic, 'prose') WHERE topic <> masked(topic, 'prose');
UPDATE gates SET choice = masked(choice, 'prose') WHERE choice <> masked(choice, 'prose');
UPDATE gates SET note = masked(note, 'prose') WHERE note <> masked(note, 'prose');
UPDATE gates SET options = masked(options, 'json') WHERE options <> masked(options, 'json');
UPDATE gates SET output = masked(output, 'output') WHERE output <> masked(output, 'output');
UPDATE evidence SET text = masked(text, 'prose') WHERE text <> masked(text, 'prose');
UPDATE evidence SET output = masked(output, 'output') WHERE output <> masked(output, 'output');
UPDATE events SET text = masked(text, 'prose') WHERE text <> masked(text, 'prose');
UPDATE events SET data = masked(data, 'json') WHERE data <> masked(data, 'json');
UPDATE runs SET title = masked(title, 'prose') WHERE title <> masked(title, 'prose');
UPDATE runs SET reason = masked(reason, 'prose') WHERE reason <> masked(reason, 'prose');
UPDATE runs SET output = masked(output, 'output') WHERE output <> masked(output, 'output');
UPDATE cycles SET notes = masked(notes, 'prose') WHERE notes <> masked(notes, 'prose');
UPDATE cycles SET output = masked(output, 'output') WHERE output <> masked(output, 'output');
UPDATE monitors SET seen = masked(seen, 'prose') WHERE seen <> masked(seen, 'prose');
UPDATE monitors SET follow_up = masked(follow_up, 'prose')
    WHERE follow_up <> masked(follow_up, 'prose');
UPDATE monitors SET output = masked(output, 'output') WHERE output <> masked(output, 'output');
UPDATE notices SET output = masked(output, 'output') WHERE output <> masked(output, 'output');
UPDATE lanes SET facts = masked(facts, 'json') WHERE facts <> masked(facts, 'json');
