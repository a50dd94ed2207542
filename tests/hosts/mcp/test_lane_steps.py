from tests.support.lanes import start, write


async def test_a_step_is_refused_until_its_evidence_has_the_shape_and_is_then_judged(
    call, owner, folder, tmp_path
):
    steps = start(owner, "ml-experiment", metric="loss", better="lower")
    write(folder, "a.csv", "seed,loss\n1,5\n2,6\n3,7")
    for place in folder, tmp_path:
        write(place, "b.csv", "seed,loss\n1,4\n2,5.1\n3,6")
    assert "baseline: <metrics" in (await call("start_turn"))["brief"]

    for evidence in "It is better", f"baseline: a.csv; candidate: {tmp_path / 'b.csv'}":
        refusal = await call("finish_turn", evidence=evidence, done=True)
        assert refusal["error_code"] == "evidence_shape"
    finished = await call("finish_turn", evidence="baseline: a.csv; candidate: b.csv", done=True)

    assert finished["judgment"].startswith("promote: loss 6 -> 5.03333")
    assert steps.promote.open_gates == 1
    assert (await call("start_turn"))["should_run"] is False
