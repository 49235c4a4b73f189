"""Sends every log record and warning to one file, with secrets redacted."""

import logging
from logging.handlers import RotatingFileHandler
from typing import Any

from research.config import limits, paths
from research.store.files import private
from research.text import secrets
from research.text.display import printable


class _Redacting(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(secrets.redact(super().format(record)))


class _PrivateFile(RotatingFileHandler):
    def _open(self) -> Any:
        paths.log_file().parent.mkdir(parents=True, exist_ok=True)
        return open(self.baseFilename, "a", encoding="utf-8", opener=private)


def log_to_file() -> None:
    handler = _PrivateFile(paths.log_file(), maxBytes=2 * limits.MEGABYTE, backupCount=1, delay=True)
    handler.setFormatter(_Redacting("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("research").setLevel(logging.INFO)
    logging.captureWarnings(True)
    # A log that cannot be written must not complain over the screen.
    logging.raiseExceptions = False
