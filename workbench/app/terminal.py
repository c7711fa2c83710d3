"""What the terminal sends is not always UTF-8: a Latin-1 key, or an old-style mouse report past column 95."""

import codecs
from functools import partial

from textual.drivers import linux_driver


def tolerate_stray_bytes() -> None:
    """Textual decodes strictly, and ends the app on such a byte. It has no setting for that."""
    vars(linux_driver)["getincrementaldecoder"] = lambda name: partial(codecs.getincrementaldecoder(name), "replace")
