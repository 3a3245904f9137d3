from notes import page


def test_emphasis() -> None:
    assert page("a < b", "*x*") == "<h1>a &lt; b</h1><p><em>x</em></p>\n"


def test_struck_out() -> None:
    assert "<del>done</del>" in page("List", "~~done~~")
