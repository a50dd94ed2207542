import unittest

from slug import slugify


class SlugTest(unittest.TestCase):
    def test_words_are_joined_in_lower_case(self):
        self.assertEqual(slugify("Two Words"), "two-words")
