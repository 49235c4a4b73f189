"""Takes out of a reply the thinking that a model wrote into its text."""

import re

_NAME = "think(?:ing)?|thoughts?|reasoning|reflection|scratchpad|analysis|seed:think"
# Each form begins with a fixed character, which makes the search quick enough for every frame of a stream.
_TAG = re.compile(
    rf"</?(?i:{_NAME})>|\[/?THINK\]|◁/?think▷|<\|(?:begin|end)_of_thought\|>"
    r"|<\|channel\|>(?:analysis|final<\|message\|>)|assistantfinal"
)
_CLOSES = re.compile("/|end_of|final")
_WRAPPED = re.compile(r"\A\s*<(answer|response|final_answer)>(.*?)(?:</\1>\s*)?\Z", re.S)
_FENCE = re.compile(r"^ *(?:```|~~~)", re.M)


def without_thinking(reply: str) -> str:
    """A chat template may have opened the thinking, so a closing tag alone ends all that came before."""
    kept: list[str] = []
    done = counted = fences = 0
    thinking = spoken_of = False
    for tag in _TAG.finditer(reply):
        fences += 0 if thinking else len(_FENCE.findall(reply, counted, tag.start()))
        counted = tag.start()
        opens = not _CLOSES.search(tag[0])
        if fences % 2 or reply[tag.start() - 1 : tag.start()] == "`":
            continue
        if opens and not thinking:
            thinking = _begins_a_sentence(reply, tag, done)
            spoken_of = not thinking
            kept += [reply[done : tag.start()]] if thinking else []
        elif not opens and not spoken_of:
            kept, done, thinking = kept if thinking else [], tag.end(), False
    text = "".join(kept) + ("" if thinking else reply[done:])
    text = wrapped[2].strip() if (wrapped := _WRAPPED.match(text)) else text
    return text.strip() if done or thinking else text


def _begins_a_sentence(reply: str, tag: re.Match[str], start: int) -> bool:
    """In the middle of a sentence, it is a tag that the answer speaks of."""
    before = reply[max(start, tag.start() - 20) : tag.start()].rstrip(" ")
    return not before or before[-1] in "\n.!?。]>"
