"""Sources of teams whose models answer from the request alone, and note each call that reaches them."""

from pathlib import Path

HELPERS = """
    from strands.multiagent import GraphBuilder

    def paid(name, reply=None, **options):
        def answer(request):
            open("paid", "a").write(f"{name}\\n")
            last = request.text.strip().splitlines()[-1].split(": ")[-1]
            return reply(request) if reply else f"{name}({last})"
        return agent(name, *[answer] * 99, callback_handler=None, **options)

    def then(first):
        return lambda request: first if len(request.messages) == 1 else f"lead({request.text.split()[-1]})"

    def graph():
        builder = GraphBuilder()
        for name in "abc":
            builder.add_node(paid(name), name)
        builder.add_edge("a", "b"), builder.add_edge("b", "c")
        return builder.set_max_node_executions(9).build()

    def swarm():
        def said(request):
            return f"b({request.text.split('Message: ')[1].split()[0]})"
        return Swarm([paid("a", then(hands("b", "go"))), paid("b", said)])

    def calling(team):
        @tool
        def work() -> str:
            '''Work.'''
            result = team("task")
            if hasattr(result, "results"):
                result = [*result.results.values()][-1].result
            return str(result).strip()
        return paid("lead", then(calls("work")), tools=[work])
"""


def calls_paid_for():
    """Since this was last asked."""
    names = Path("paid").read_text().split() if Path("paid").exists() else []
    Path("paid").unlink(missing_ok=True)
    return names
