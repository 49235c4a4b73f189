"""Model-written texts for tests: drafts long enough to be missed, and text that attacks a terminal."""

import re

from hypothesis import strategies as st

DRAFT = (
    "# Queues, explained\n\n"
    'A queue lets one service hand work to another without waiting. The sender\'s "message" is stored '
    "until a worker asks for it, so a slow night never loses an order.\n\n"
    "Standard queues may deliver twice, and in any order. FIFO queues keep the order within each group, at a "
    "lower throughput. Whichever you choose, make the worker safe to repeat, "
    "and watch the oldest message's age."
)
JAPANESE_DRAFT = (
    "キューを使うと、あるサービスは待たずに別のサービスへ仕事を渡せます。"
    "送られた「メッセージ」は、ワーカーが取りに来るまで保存されます。\n\n"
    "標準キューでは重複や順序の入れ替わりが起こります。"
    "順序が大切な場合は、グループごとに順序を守るキューを選んでください。"
)
ATTACKS = (
    "[/bold]",
    "[@click=app.quit]",
    "\x1b[2J",
    "\x1b]52;c;aGk=\x07",
    "\x1b]8;;file:///x\x1b\\",
    "\x9b31m",
    "\x00",
    "\r",
    "\n",
    "\x08",
    "\u202e",
    "\ud800",
    "日本語",
    "```",
    '"];%%{init}',
    "<script>",
    "x" * 3000,
)
hostile_text = st.lists(st.sampled_from(ATTACKS) | st.text(max_size=5), max_size=4).map("".join)


def acts_on_a_terminal(text):
    return re.findall("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]", text)
