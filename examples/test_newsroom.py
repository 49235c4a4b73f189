"""A test of the scripted newsroom that passes although the editor never gets the article.

research-tui record --check -- python examples/test_newsroom.py

docs/guides/ci.md shows how to make a CI job fail on that loss.
"""

import unittest

from scripted_newsroom import newsroom


class NewsroomTest(unittest.TestCase):
    def test_every_agent_takes_part(self) -> None:
        result = newsroom()("Write about queues.")
        self.assertEqual([node.node_id for node in result.node_history], ["researcher", "writer", "editor"])


if __name__ == "__main__":
    unittest.main(buffer=True)
