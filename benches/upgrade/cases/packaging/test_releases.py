import unittest

from releases import newest, project_key


class Test(unittest.TestCase):
    def test_key(self) -> None:
        self.assertEqual(project_key("My_Tool"), "my-tool")

    def test_numbers(self) -> None:
        self.assertEqual(newest(["1.9", "1.10"]), "1.10")

    def test_other_tags(self) -> None:
        self.assertEqual(newest(["1.2", "nightly"]), "1.2")
