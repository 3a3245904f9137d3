import unittest

from hooks import is_contact, is_target


class Test(unittest.TestCase):
    def test_contact(self) -> None:
        self.assertEqual([is_contact("a@example.org"), is_contact("a")], [True, False])

    def test_target(self) -> None:
        self.assertEqual([is_target("https://example.org/a"), is_target("a")], [True, False])

    def test_local_target(self) -> None:
        self.assertTrue(is_target("http://localhost:8000/a"))
