"""Markdown, layout, wording and colours: functions with no widget in them."""
