"""Observes Strands agents wherever they run, and reports plain facts. It judges nothing.

It uses only the standard library of Python 3.10, and relative imports, so that it can be loaded into
another program. Each fact is a dict of JSON data with a `fact`, the `id` of an invocation, and:

| `fact`      | Fields                                                                                |
|-------------|---------------------------------------------------------------------------------------|
| began       | parent, task; `node` for a team's member, else `subject` and the parent's `tool` use |
| request     | model, cycle, settings; its parts, as `repeats` and `new`                             |
| text        | text                                                                                  |
| reply       | stop_reason, usage, content, reused                                                   |
| retry       | error                                                                                 |
| tool_call   | use, tool, input                                                                      |
| tool_result | use, tool, ok, content, traceback, reused; what it `returned` before any hook         |
| handoff     | source, target, message; `written`, to the shared context; `edit`, if one was made   |
| edge        | source, target, text                                                                  |
| ended       | outcome, text, stop_reason, error, interrupts `asked`; a team's status and limits     |
| unobserved  | error: the probe itself failed, and a fact is missing                                 |

A request's parts are its messages, its system prompt and its tools, in that order. For each, `repeats` has
its place in the invocation's previous request, or None if it is the next of `new`. A request is `stateful` if
its server holds the conversation. For a tool that the program calls by itself, `began` and `tool_call` are
`direct`, and `tool_result` says whether it `ran_agent`.

From another process each fact also has a `time`, and there are three more:

| `fact`        | Fields                                                                              |
|---------------|-------------------------------------------------------------------------------------|
| held          | ticket; step, a fact that waits for the command `{"ticket": …, "answer": …}`        |
| environment   | variables, whenever they have changed, and each set of botocore's credentials       |
| dropped       | none: the listener fell behind or the process could not report, so facts are missing |

`driver` lists those of a `--team` process. In a watched program, the `began` of a call that the program
itself made has its `run`, the calls that it came `after`, whether its caller's result is `awaited` and
whether it is `served` for a request. These facts go with that:

| `fact`        | Fields                                                                              |
|---------------|-------------------------------------------------------------------------------------|
| run_ended     | run; error, if the script died of one                                               |
| caller_failed | run; reason, a sentence on how its test, request or script failed                   |
| caller_done   | run: the process may now end without cutting it short                               |
| exiting       | pid: it is exiting with a code that it does not know                                |
"""
