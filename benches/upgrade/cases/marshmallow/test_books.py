from books import problems, to_json


def test_problems() -> None:
    assert problems({"pages": "many"}) == ["pages"]


def test_json() -> None:
    assert to_json({"pages": 9, "secret": 1}) == '{"pages": 9}'
