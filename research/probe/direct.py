"""Reports a tool that the program calls by itself, as in `agent.tool.pay(amount=5)`.

Inside an agent's tool or hook, the call is a step of that agent. Anywhere else it is an invocation of its
own. It is never a parent: an agent that such a tool runs belongs to whatever code made the call.
"""

import json
from typing import Any

from .agents import AgentInvocation
from .disguise import disguised
from .lifecycle import end
from .models import member_at
from .plain import plain_data
from .scope import SCOPE, Fact, Invocation, Scope, current_scope, guarded
from .subjects import describe, kind_of

_TOOL_EVENTS = ("BeforeToolCallEvent", "AfterToolCallEvent")


class _DirectInvocation(AgentInvocation):
    """It has a name of its own, since the agent's model takes no part and is given nothing."""

    @guarded
    def begin(self, tool_use: Fact) -> None:
        agent = describe(self.subject)
        subject = agent | {"name": f"{agent['name']}.tool", "model": "no model", "description": ""}
        given = plain_data(tool_use.get("input") or {}).items()
        arguments = ", ".join(f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in given)
        task, parent = f"{subject['name']}.{tool_use['name']}({arguments})", self.parent and self.parent.id
        self.report("began", parent=parent, task=task, subject=subject, tool=None, direct=True)

    def closing(self, result: Any) -> Fact:
        return {"text": "", "stop_reason": None}


class DirectCall:
    def __init__(self, scope: Scope, agent: Any) -> None:
        self.host: AgentInvocation | None = None
        """The invocation that reports it."""
        self.use = ""
        self._scope, self._agent = scope, agent

    def host_of(self, name: str, event: Any) -> AgentInvocation | None:
        """None unless this hook event is about the call."""
        if name not in _TOOL_EVENTS or event.agent is not self._agent:
            return None
        if not self.host:
            self.host, self.use = self._find_host(event.tool_use), event.tool_use["toolUseId"]
            self.host.direct[self.use] = False
        return self.host if event.tool_use.get("toolUseId") == self.use else None

    def note_agent(self) -> None:
        """Its tool runs an agent or a team, so its result is not all that it does."""
        if self.host and self.use in self.host.direct:
            self.host.direct[self.use] = True
        if self._scope.direct:
            self._scope.direct.note_agent()

    def finish(self) -> None:
        if self.host:
            self.host.direct.pop(self.use, None)
            self.host.tools.pop(self.use, None)
        # Whether an error matters is up to the program, as with any other function that it calls.
        if isinstance(self.host, _DirectInvocation):
            end(self.host, "", None)

    def _find_host(self, tool_use: Fact) -> AgentInvocation:
        """The agent's own turn comes first, since a Swarm takes a handoff for that agent's."""
        nearest = own = self._scope.invocation
        while own and own.subject is not self._agent:
            own = own.parent
        for each in (own, nearest):
            if isinstance(each, AgentInvocation) and not each.over:
                return each
        running: Invocation | None = nearest if nearest and not nearest.over else None
        host = _DirectInvocation(Scope(self._scope.probe, running), self._agent)
        host.begin(tool_use)
        return host


def observing_direct_calls(original: Any) -> Any:
    """Wraps the `__getattr__` of `agent.tool`, which makes a function for the tool of that name."""

    def __getattr__(self: Any, name: str) -> Any:
        function = original(self, name)

        def call(*args: Any, **kwargs: Any) -> Any:
            scope = current_scope()
            if not scope or kind_of(agent := member_at(self, "_agent")) != "agent":
                return function(*args, **kwargs)
            token = SCOPE.set(scope._replace(direct=(direct := DirectCall(scope, agent))))
            try:
                return function(*args, **kwargs)
            finally:
                SCOPE.reset(token)
                direct.finish()

        return disguised(function, call)

    return __getattr__
