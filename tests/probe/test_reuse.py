"""Strands builds a stored reply again exactly as it was."""

from hypothesis import given
from hypothesis import strategies as st
from strands.event_loop.streaming import process_stream

from research.probe.reuse import say_the_same, stored_stream, streamed_reply

TEXT = st.text(min_size=1)
DATA = st.recursive(
    st.none() | st.integers() | TEXT,
    lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner),
    max_leaves=5,
)
BLOCK = st.one_of(
    st.fixed_dictionaries({"text": TEXT}),
    st.builds(
        lambda use, name, data: {"toolUse": {"toolUseId": use, "name": name, "input": {"it": data}}},
        TEXT,
        TEXT,
        DATA,
    ),
    st.builds(
        lambda text, signed: {"reasoningContent": {"reasoningText": {"text": text, "signature": signed}}},
        TEXT,
        TEXT,
    ),
    st.builds(
        lambda text, title: {
            "citationsContent": {"citations": [{"title": title}], "content": [{"text": text}]}
        },
        TEXT,
        TEXT,
    ),
)


@given(st.lists(BLOCK, max_size=5))
async def test_any_reply_comes_back_block_for_block(blocks):
    reason = "tool_use" if any("toolUse" in block for block in blocks) else "end_turn"
    events = [
        each async for each in process_stream(stored_stream({"content": blocks, "stop_reason": reason}))
    ]
    stop_reason, message, *_ = events[-1]["stop"]
    assert (stop_reason, message["content"]) == (reason, blocks)


@given(st.lists(BLOCK, max_size=5))
async def test_a_reply_that_nothing_changed_says_what_its_chunks_say(blocks):
    chunks = [each async for each in stored_stream({"content": blocks, "stop_reason": "end_turn"})]

    assert say_the_same(streamed_reply(chunks), blocks)
    assert not say_the_same(streamed_reply(chunks), [*blocks, {"text": "More."}])
