"""A plan that is edited and imported again while its work is under way."""

import json

from tests.support.state import HOUR, refused

PLAN = """\
## Phase 1: Ground
- [ ] T001 [P] Dig the trench
- [ ] T002 [P] Order the gravel

## Phase 2: Walls
- [ ] T003 [P] Raise the north wall
- [ ] T004 [P] Raise the south wall
"""
DEEPER = PLAN.replace("Dig the trench", "Dig the trench a metre deep")


def test_a_reworded_task_keeps_its_todo(bring, owner):
    bring(PLAN)
    done = bring(PLAN.replace("north wall", "north wall in larch").replace("south", "old south"))
    assert (done.added, done.updated) == (0, 2)
    assert owner.views.todo(5).title == "T003 Raise the north wall in larch"
    assert owner.views.todo(6).title == "T004 Raise the old south wall"
    assert "#5 is reworded. It was “T003 Raise the north wall”." in done.doubts


def test_a_reworded_story_keeps_its_todo(bring, owner):
    def stories(*titles):
        return json.dumps({"userStories": [{"title": t, "passes": False} for t in titles]})

    bring(stories("Dig the trench", "Pour"), "prd.json")
    assert bring(stories("Dig the long trench", "Pour"), "prd.json").added == 0
    assert owner.views.todo(1).title == "Dig the long trench"


def test_work_to_the_old_words_does_not_complete_the_new(bring, owner, alice):
    bring(PLAN)
    alice.leases.claim(2)
    assert bring(DEEPER).added == 0
    [note] = alice.receive_notes()
    assert note.text == "This todo now reads: T001 Dig the trench a metre deep"


def test_a_new_criterion_reaches_the_agent_at_work_but_a_tick_or_a_new_number_does_not(
    bring, alice
):
    plan = "### Task 1: Dig\n- [ ] Mark it out\n- [ ] Cut\n\n### Task 2: Pour\n- [ ] Mix\n"
    bring(plan)
    alice.leases.claim(1)
    assert bring(plan.replace("[ ] Mark", "[x] Mark").replace("Task 1", "Task 0")).updated == 1
    assert alice.receive_notes() == []
    bring(plan.replace("Cut", "Cut a metre deep"))
    assert "Cut a metre deep" in alice.receive_notes()[0].text


def test_a_finished_task_that_is_reworded_is_new_work_unless_it_is_ticked(bring, owner):
    bring(PLAN)
    owner.completion.complete(2)
    assert bring(DEEPER.replace("[ ] T001", "[x] T001")).added == 0
    done = bring(DEEPER.replace("a metre", "two metres"))
    assert done.added == 1 and "reads like #2, which is done" in done.doubts[0]


def test_another_task_in_the_same_place_is_new_and_the_one_that_left_is_named(bring, owner):
    bring(PLAN)
    done = bring(PLAN.replace("Order the gravel", "Hire a mixer"))
    assert (done.added, owner.views.todo(3).title) == (1, "T002 Order the gravel")
    assert done.doubts[0].startswith("The file no longer has 1 open todo: #3.")


def test_another_plan_in_the_same_file_takes_over_no_todo(bring, owner, clock):
    bring("1. Build the shed\n2. Paint the shed\n")
    clock.advance(HOUR)
    assert bring("1. Build the barn\n2. Paint the barn\n").added == 2


def test_a_renamed_phase_keeps_its_parent(read):
    before = read(PLAN)
    assert read(PLAN.replace("Ground", "Footings")) == [
        row.replace("Ground", "Footings") for row in before
    ]


def test_a_phase_that_is_merged_into_another_is_not_offered_as_work(read, owner):
    plan = PLAN + "\n## Phase 3: Roof\n- [ ] T005 Lay the felt\n"
    read(plan)
    read(plan.replace("## Phase 2: Walls\n", ""))
    assert owner.views.todo(4).status == "dropped"
    assert owner.views.todo(1).children == 4 and owner.views.todo(8).stage == "waiting"


def test_a_tick_that_is_refused_is_named_as_the_cause(bring, project):
    bring(PLAN)
    with refused(project, "unmet_dependency") as caught:
        bring(PLAN.replace("[ ] T003", "[x] T003"))
    assert "line 6: #5 is marked done in this file, but cannot be done yet." in caught.value.message
