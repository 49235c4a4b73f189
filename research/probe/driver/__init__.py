"""Runs the Swarm, Graph or Agent that `--team` names, in a process that holds nothing else of ours.

It takes these commands, each a dict with a `do`. The first two end with the fact `done`.

| `do`  | Fields                                          | Its `done` has                                  |
|-------|-------------------------------------------------|-------------------------------------------------|
| build | reusing; `sources` to use in place of files     | subject and sources, or else a `problem`        |
| ask   | reusing, question, history, memory, resume;     | raised; interrupted, if it can be asked no more |
|       | the turns that an object has `forgotten`        | forgotten, if its messages were put back        |
| stop  | none: it ends the question                      |                                                 |
| input | text, the line that the team's code waits for   |                                                 |
| leave | none: the process exits                         |                                                 |

Beside the probe's facts it sends these:

| `fact`        | Fields                                                                                  |
|---------------|-----------------------------------------------------------------------------------------|
| ready         | none: it has connected, and takes commands                                              |
| carries       | memory: what an object holds from earlier questions, which a later `ask` can give back  |
| output        | text that the process or a child wrote to stdout or stderr                              |
| output_closed | none: the team has closed the driver's end of that pipe, so the listener must read it   |
| waiting       | for_input, true while the team's code reads stdin; hidden, for a password               |
| password      | text that the team has read through `getpass`                                           |
| span          | span, a finished OpenTelemetry span                                                     |
| exiting       | none: its `atexit` handlers have begun                                                  |
"""
