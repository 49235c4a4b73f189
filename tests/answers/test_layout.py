from research.answers.layout import in_parts
from research.run import events as ev
from research.run.state import RunState


def test_what_was_written_is_told_from_our_labels_and_list_although_it_looks_like_them():
    parts = ("> **Partial answer.**\n\n", "> A quotation\n\n## Steps\n\n- [1] Read it", "\n\n*As of today.*")
    end = ev.RunFinished("partial", "", "".join(parts), written=f"{parts[1]}\n")

    assert in_parts(RunState.of([ev.RunStarted(1, "id", "Why?", "aws"), end]), "partial") == parts
