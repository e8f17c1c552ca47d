"""Debouncing of a continuous query's replies."""

from ctx_perception.application.reply_debouncer import ReplyDebouncer
from ctx_perception.reply import Reply, Status

FOUND, NOT_FOUND = Reply(Status.FOUND, ""), Reply(Status.NOT_FOUND, "")


def test_change_is_reported_once_after_debounce_period():
    debouncer = ReplyDebouncer()
    debouncer.record_announcement(FOUND)
    timeline = [(0, FOUND), (1, NOT_FOUND), (1.1, FOUND), (5, FOUND), (6, NOT_FOUND), (7.5, NOT_FOUND), (9, NOT_FOUND)]
    assert [stamp for stamp, reply in timeline if debouncer.has_changed(reply, stamp)] == [7.5]
