"""What an agent has been told, and what it has done since, read from its messages."""

from dataclasses import dataclass

from strands.types.content import Message, Messages

from research.sources import prompt_blocks


@dataclass(frozen=True)
class ToolOutput:
    tool: str
    text: str
    failed: bool


@dataclass(frozen=True)
class Invocation:
    prompt: str
    earlier_questions: tuple[str, ...]
    results: tuple[ToolOutput, ...]

    @property
    def question(self) -> str:
        return _question_in(self.prompt)

    @property
    def query(self) -> str:
        queries = prompt_blocks.read("query", self.prompt)
        return queries[0].text if queries else self.question

    def called(self, tool: str) -> bool:
        return any(result.tool == tool for result in self.results)


def read_invocation(messages: Messages) -> Invocation:
    """It starts at the last question. A later message with none, a reminder say, is part of it."""
    prompts = [(place, text) for place, message in enumerate(messages) if (text := _user_text(message))]
    asked = [(place, text) for place, text in prompts if prompt_blocks.read("question", text)] or prompts
    start, prompt = asked[-1] if asked else (0, "")
    blocks = [block for message in messages[start:] for block in message["content"]]
    tools = {use["toolUseId"]: use["name"] for block in blocks if (use := block.get("toolUse"))}
    results = [
        ToolOutput(
            tools[result["toolUseId"]],
            "\n".join(part.get("text", "") for part in result["content"]),
            result.get("status") == "error",
        )
        for block in blocks
        if (result := block.get("toolResult")) and result["toolUseId"] in tools
    ]
    return Invocation(prompt, tuple(_question_in(text) for _, text in asked[:-1]), tuple(results))


def _user_text(message: Message) -> str:
    texts = (block["text"] for block in message["content"] if "text" in block)
    return "\n\n".join(texts) if message["role"] == "user" else ""


def _question_in(text: str) -> str:
    """The last, because a stopped question leaves two in one message."""
    questions = prompt_blocks.read("question", text)
    return questions[-1].text if questions else text
