def test_a_wait_is_followed_through_groups_to_its_line(record, line_of):
    report = record("late_in_groups.py").report
    first = report["findings"][0]
    assert (first["rule"], first["rank"]) == ("straggler", 2)
    assert first["location"] == line_of("late_in_groups.py", "time.sleep")
    assert "late_ranks" not in first["evidence"]
    assert [rank["communication"]["clock_skew_ns"] for rank in report["ranks"]] == [0] * 4
    assert {each["axis"]: each["groups"] for each in report["job"]["shape"]} == {
        "data": ["0, 2", "1, 3"],
        "tensor": ["0, 1", "2, 3"],
    }
