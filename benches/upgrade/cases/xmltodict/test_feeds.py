import unittest

from feeds import first_field, render


class Test(unittest.TestCase):
    def test_render(self) -> None:
        self.assertEqual(render({"a": "1"}), "<item><a>1</a></item>")

    def test_first(self) -> None:
        self.assertEqual(first_field(render({"a": "1", "b": "2"})), ("a", "1"))
