"""The behaviours of Textual that tui/workarounds.py answers, shown on Textual's own classes.

If one of these fails after an upgrade, Textual has changed, and the workaround that the test names can
probably go. test_containment.py and test_haste.py show that the workarounds do their job.
"""

import asyncio
from unittest import mock

import pytest
from textual import events
from textual.app import App
from textual.command import CommandPalette, Hit, Provider
from textual.css.query import NoMatches
from textual.css.stylesheet import Stylesheet
from textual.errors import NoWidget
from textual.geometry import Offset, Size
from textual.screen import ModalScreen
from textual.scroll_view import ScrollView
from textual.selection import Selection
from textual.widgets import Footer, Input, Select, Static, TextArea


def fail(*_):
    raise ZeroDivisionError


def app_of(*widgets, **attributes):
    return type("Stock", (App,), {"compose": lambda self: widgets, **attributes})()


def errors_of(app):
    """Keeps the application from exiting at an error, and collects the errors instead."""
    errors = []
    app._handle_exception = errors.append
    return errors


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.005)


def mouse(kind, x, y, widget=None):
    return kind(widget, x, y, 0, 0, 1, False, False, False)


async def test_handle_exception_answers_that_any_error_ends_the_application():
    app = App()
    with pytest.raises(ZeroDivisionError):
        async with app.run_test():
            app.screen.call_later(fail)
            await until(lambda: app.return_code == 1)


async def test_dispatch_contained_answers_that_an_error_ends_a_widgets_message_loop():
    app = app_of(widget := Static())
    errors_of(app)
    async with app.run_test():
        widget.call_later(fail)
        await until(lambda: not widget.is_running)


async def test_draw_contained_answers_that_one_widgets_error_costs_the_whole_frame():
    app = app_of(widget := Static("Faulty"), Static("Sound"))
    async with app.run_test():
        with mock.patch.object(widget, "render_lines", fail), pytest.raises(ZeroDivisionError):
            app.screen._compositor.render_strips()


async def test_start_widget_answers_that_a_scrollbar_is_not_registered_as_a_child():
    app = app_of(view := ScrollView())
    async with app.run_test():
        with mock.patch.object(app, "_register_child") as register:
            view._vertical_scrollbar = None
            assert view.vertical_scrollbar.parent is view
        assert not register.called


async def test_report_answers_that_a_widget_mounted_during_the_exit_has_no_children():
    app = App()
    errors = errors_of(app)
    async with app.run_test():
        select = Select([("One", 1)], allow_blank=False)
        app.screen.mount(select)
        app.exit()
        await until(lambda: errors)
    assert isinstance(errors[0], NoMatches)


async def test_held_input_answers_that_a_character_overtakes_a_bound_key():
    app = app_of(box := Input())
    async with app.run_test() as pilot:
        for key, character in (("a", "a"), ("backspace", None), ("b", "b")):
            app.post_message(events.Key(key, character))
        await until(lambda: box.value and not app.message_queue_size)
        await pilot.pause()
        assert box.value == "a"


async def test_is_on_removed_widget_answers_that_a_removed_widget_is_still_under_the_mouse():
    app = app_of(widget := Static("Click me"))
    async with app.run_test():
        with app.batch_update():
            app.get_widget_at(0, 0)
            await widget.remove()
            assert app.get_widget_at(0, 0)[0] is widget


async def test_dismiss_if_on_top_answers_that_dismiss_pops_whichever_screen_is_on_top():
    app, lower, upper = App(), ModalScreen(), ModalScreen()
    async with app.run_test():
        await app.push_screen(lower)
        await app.push_screen(upper)
        await lower.dismiss()
        assert app.screen is lower


async def test_selected_text_answers_that_a_selection_past_the_text_fails():
    app = app_of(label := Static("One line"))
    async with app.run_test():
        with pytest.raises(IndexError):
            label.get_selection(Selection(Offset(0, 1), Offset(1, 1)))


async def test_start_with_theme_answers_that_a_theme_set_at_the_start_parses_everything_again():
    app = App()
    app.theme = "nord"
    with mock.patch.object(Stylesheet, "reparse") as reparse:
        async with app.run_test():
            await until(lambda: reparse.called)


async def test_skip_first_restyling_answers_that_a_screen_is_styled_again_when_first_shown():
    messages = []
    async with App().run_test(message_hook=messages.append):
        assert next(each for each in messages if isinstance(each, events.ScreenResume)).refresh_styles


async def test_set_virtual_size_answers_that_a_growing_text_lays_out_the_whole_screen():
    app = app_of(view := ScrollView())
    view.virtual_size = Size(10, 100)
    async with app.run_test() as pilot:
        await pilot.pause()
        with mock.patch.object(app.screen, "_refresh_layout") as lay_out:
            view.virtual_size = Size(10, 101)
            await until(lambda: lay_out.called)


async def test_release_removed_keys_answers_that_a_footers_removed_keys_go_on_watching_it():
    app = app_of(footer := Footer(), BINDINGS=[("x", "bell", "Ring")])
    async with app.run_test():
        await until(lambda: hasattr(footer, "__watchers"))
        footer.call_later(footer.recompose)
        watchers = getattr(footer, "__watchers")["compact"]
        await until(lambda: len(watchers) > 1 and not watchers[0][0].is_attached)


async def test_on_notify_answers_that_equal_toasts_are_stacked():
    app = App()
    async with app.run_test(notifications=True):
        app.notify("News")
        app.notify("News")
        await until(lambda: len(app.screen.query("Toast")) == 2)


async def test_keep_toasts_above_answers_that_a_toast_covers_the_bottom_of_the_screen():
    app = App()
    async with app.run_test(size=(80, 24), notifications=True):
        app.notify("News")
        await until(lambda: any(toast.region.bottom > 20 for toast in app.screen.query("Toast")))


async def test_palette_answers_that_enter_does_not_wait_for_the_search():
    chosen, searched = [], asyncio.Event()

    class Slow(Provider):
        async def search(self, query):
            if query == "ab":
                searched.set()
                await asyncio.Event().wait()
            yield Hit(1, query, lambda: chosen.append(query), text=query)

    app = App()
    async with app.run_test() as pilot:
        await app.push_screen(palette := CommandPalette([Slow]))
        await pilot.press("a")
        await until(lambda: palette.query_one("CommandList").highlighted_option)
        await pilot.press("b")
        await searched.wait()
        await pilot.press("enter")
        await until(lambda: chosen)
    assert chosen == ["a"]


async def test_palette_answers_a_click_off_the_screen_and_paging_with_no_room():
    app = App()
    async with app.run_test() as pilot:
        await app.push_screen(palette := CommandPalette())
        await until(lambda: palette.query_one("CommandList").highlighted_option)
        with pytest.raises(NoWidget):
            palette._on_click(mouse(events.Click, 200, 100, palette))
        await pilot.resize_terminal(1, 1)
        with pytest.raises(KeyError):
            palette._action_command_list("page_up")


async def test_safe_text_area_answers_that_an_escape_code_is_pasted_as_it_is():
    app = app_of(box := TextArea())
    async with app.run_test():
        box.post_message(events.Paste("\x1b[2J"))
        await until(lambda: box.text)
        assert box.text.startswith("\x1b")


async def test_safe_text_area_answers_that_undoing_a_tall_paste_fails():
    app = app_of(box := TextArea())
    async with app.run_test(size=(40, 10)):
        box.insert("line\n" * 60)
        await until(lambda: box.show_vertical_scrollbar)
        with pytest.raises((IndexError, ValueError)):
            box.undo()
