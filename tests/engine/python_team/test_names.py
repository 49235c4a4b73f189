"""The names of agents that were given none."""

from strands import Agent

from tests.support.scripted import ScriptedModel, ask, calls, lead


async def test_agents_with_no_name_get_the_one_that_their_author_knows_them_by():
    def make(prompt=None):
        return Agent(model=ScriptedModel("Done."), system_prompt=prompt)

    class Desk:
        def __init__(self):
            self.fact_checker = make()

    def work():
        researcher = Agent(model=ScriptedModel("Done."))
        critic = make()
        agent = Agent(model=ScriptedModel("Done."), system_prompt="You work.")
        unbound = [
            make("You translate into Japanese, politely."),
            Agent(model=ScriptedModel("."), agent_id="judge"),
        ]
        for each in (researcher, critic, Desk().fact_checker, agent, *unbound):
            each("Go.")

    run = await ask(lead(work, calls("work"), calls("work"), "All done."))

    names = ["researcher", "critic", "fact_checker", "work", "You translate into Japanese,…", "judge"]
    assert run.state().shape.names == ["lead", *names]
    assert [run.state().latest[name].number for name in names] == [2] * len(names)


async def test_two_agents_with_nothing_to_tell_them_by_are_still_two():
    def build():
        pair = [Agent(model=ScriptedModel("Done.")) for _ in range(2)]
        return lead(lambda: [str(each("Go.")) for each in pair])

    assert (await ask(build)).state().shape.names == ["lead", "work", "work (2)"]
