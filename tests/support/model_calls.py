"""The smallest agent call, for tests of what a provider sends."""

from strands import Agent, tool

from tests.support.bedrock import Reply


@tool
def look_up(topic: str) -> str:
    """Looks a topic up."""
    return f"All about {topic}"


def greet(request):
    return Reply("Hello")


async def call(model, *tools):
    agent = Agent(
        model, tools=list(tools), system_prompt="Be brief.", callback_handler=None, retry_strategy=None
    )
    return str(await agent.invoke_async("Hi")).strip()
