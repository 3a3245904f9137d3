from logins import issue, user_of


def test_round_trip() -> None:
    assert user_of(issue("u1")) == "u1"


def test_parts() -> None:
    assert issue("u1").count(".") == 2
