"""The baseline: the same five agents wired the usual way, with rules in prompts and findings in handoffs.

Its answer is written once, by the cheapest model, from the swarm's shared context.
"""

import json
import re
import time

from strands import Agent, tool
from strands.multiagent import Swarm
from strands.tools.mcp import MCPClient

from research.config.settings import Settings
from research.models.providers import Models
from research.sources.feeds.fetching import Feed
from research.sources.feeds.tools import search_tool
from research.teams.loading import load_team

RETYPE = (
    "ReviewAgent cannot see your results, so put each relevant fact, with its title and URL, in the context."
)
RULES = {
    "OrchestratorAgent": "End with a list of the sources.",
    "RetrievalAgent": RETYPE,
    "WhatsNewSearchAgent": RETYPE,
    "ReviewAgent": "Under 70, hand off to PlanAgent with the gaps. Else reply with the score.",
}
OUR_MACHINERY = re.compile("for you|submit_review|Write no URLs|known sources")


def prompt_of(name, definition):
    """Our prompt, so that its length decides nothing, with a rule in place of what our code does."""
    sentences = re.split(r"(?<=\.)(?=\s)", definition.prompt.strip())
    return "".join(each for each in sentences if not OUR_MACHINERY.search(each)) + f" {RULES.get(name, '')}"


async def ask(question, knowledge_url, feed_url):
    """Returns the seconds from the question to the answer, with the models built and the server connected."""
    settings = Settings(provider="bedrock")
    models = Models(settings)
    feeds = search_tool([Feed(feed_url, settings.sources.feed_seconds, lambda: None)])

    team = load_team("aws").definition

    def agent(name, *tools):
        definition = team.agents[name]
        return Agent(
            models.model(
                definition.tier,
                one_tool_at_a_time=name == team.orchestrator,
                cache_conversation=definition.searches,
            ),
            name=name,
            description=definition.description,
            system_prompt=prompt_of(name, definition),
            tools=list(tools),
            callback_handler=None,
        )

    @tool(description=feeds.description, inputSchema={"json": feeds.schema})
    async def search_feeds(query: str) -> str:
        found = await feeds.call({"query": query})
        items = (f"{each.title}\n{each.url}\n{each.published}\n{each.text}" for each in found.passages)
        return "\n\n".join([found.remark, *items])

    @tool
    async def execute_swarm_search(query: str) -> str:
        """Researches a question about AWS."""
        swarm = Swarm(
            [
                agent("PlanAgent"),
                agent("RetrievalAgent", *documentation_tools),
                agent("WhatsNewSearchAgent", search_feeds),
                agent("ReviewAgent"),
            ]
        )
        await swarm.invoke_async(query)
        return json.dumps(swarm.shared_context.context)

    with MCPClient(url=knowledge_url) as documentation:
        documentation_tools = documentation.list_tools_sync()
        for name in team.agents:
            agent(name)
        asked = time.monotonic()
        await agent("OrchestratorAgent", execute_swarm_search).invoke_async(question)
        return time.monotonic() - asked
