"""A handoff's context as a tree. Nodes are made when opened, a page at a time, so size costs nothing."""

import json
import textwrap
from collections.abc import Iterator
from itertools import islice
from typing import Any

from rich.cells import cell_len
from rich.text import Text
from textual.widgets import Tree
from textual.widgets.tree import TreeNode

from research.text.display import counted, one_line, printable
from tui.rendering.blocks import CHUNK
from tui.rendering.theme import rich_theme

_PAGE = 200
_MORE = "… more"
Children = Iterator[tuple[Text, "Children | None"]]


class ContextTree(Tree[Children]):
    def __init__(self) -> None:
        super().__init__("context", id="context")
        self.guide_depth = 2
        self._width = 40

    def show(self, context: dict[str, Any], width: int) -> None:
        self._width = width
        self.reset(Text("context", rich_theme(self.app).style("name")), self._children(context, 1))
        self._fill(self.root)
        self.root.expand()

    def on_tree_node_expanded(self, event: Tree.NodeExpanded[Children]) -> None:
        self._fill(event.node)

    def _fill(self, node: TreeNode[Children]) -> None:
        children, node.data = node.data, None
        if children is None:
            return
        # A "more" node hands its page to its parent, and goes.
        parent = node.parent if node.parent and str(node.label) == _MORE else node
        if parent is not node:
            node.remove()
        page = list(islice(children, _PAGE))
        for label, inside in page:
            parent.add(label, inside, allow_expand=inside is not None)
        if len(page) == _PAGE:
            parent.add(Text(_MORE), children)

    def _children(self, value: Any, depth: int) -> Children:
        room = max(self._width - 2 * depth - 4, 16)
        if isinstance(value, str):
            for chunk in CHUNK.finditer(value):
                for line in printable(chunk[0]).removesuffix("\n").split("\n"):
                    cells = room if cell_len(line) == len(line) else room // 2
                    yield from ((Text(part), None) for part in textwrap.wrap(line, cells) or [""])
            return
        theme = rich_theme(self.app)
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            role = "strong" if isinstance(key, str) else "muted"
            label = Text.assemble((f"{one_line(str(key))}: ", theme.style(role)))
            if isinstance(item, dict | list) and item:
                size = counted(len(item), "key" if isinstance(item, dict) else "item")
                first = item[0] if isinstance(item, list) and isinstance(item[0], str) else ""
                label.append(f"{size}  {one_line(first, room)}", theme.style("muted"))
                label.truncate(room, overflow="ellipsis")
                yield label, self._children(item, depth + 1)
            elif isinstance(item, str):
                label.append(one_line(item, room))
                whole = label.cell_len <= room and one_line(item, room) == item
                label.truncate(room, overflow="ellipsis")
                yield label, None if whole else self._children(item, depth + 1)
            else:
                yield label.append(json.dumps(item), theme.style("citation")), None
