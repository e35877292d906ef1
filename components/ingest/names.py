"""Column names, compared as people would compare them."""

import re
import unicodedata


def plain(name: str) -> str:
    """`User ID`, `userId` and `user_id` are one name."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())
