"""Observes Strands agents wherever they run, and reports plain facts. It judges nothing.

It uses only the standard library of Python 3.10, and relative imports, so that it can be loaded into
another program. Each fact is a dict of JSON data with a `fact`, the `id` of an invocation, and:

| `fact`      | Fields                                                                                |
|-------------|---------------------------------------------------------------------------------------|
| began       | parent, task; `node` for a team's member, else `subject` and the parent's `tool` use |
| request     | model, system, messages, tools, cycle                                                 |
| text        | text                                                                                  |
| reply       | stop_reason, usage, content                                                           |
| retry       | error                                                                                 |
| tool_call   | use, tool, input                                                                      |
| tool_result | use, tool, ok, content                                                                |
| handoff     | source, target, message; `written`, to the shared context; `edit`, if one was made   |
| edge        | source, target, text                                                                  |
| ended       | outcome, text, stop_reason, error; for a team, its status, progress and limits       |
| unobserved  | error: the probe itself failed, and a fact is missing                                 |

In a watched program each fact also has a `time`, and the `began` of a call that the program itself made
has its `run` and the calls that it came `after`. There are four more facts there:

| `fact`      | Fields                                                                                |
|-------------|---------------------------------------------------------------------------------------|
| held        | those of a handoff, which waits for the command `{"id": …, "edit": …}`                |
| run_ended   | run; error, if the script died of one                                                 |
| environment | variables, whenever they have changed                                                 |
| dropped     | none: the listener fell too far behind, and facts are missing from here on            |
"""
