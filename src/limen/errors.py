"""The one error that limen raises for something a user can mend, and how its message shows their names."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

_LISTED = 30
_GDAL_OPTIONS = re.compile(r"""/vsicurl\?(?:\S*?&)?url=([^\s&"}]+)(?:&[^\s"}]*)?""")
# In each, the first group stays and the rest is secret.
_SECRETS = (
    # A query, up to the end of the address or the member of an archive. GDAL also quotes it after a bare file name.
    r"""((?:\w\w:[/\\]|/vsi)[^\s?]*\?|\.\w+\?(?=[\w.%-]+=))\S+?(?=["}]|(?:![\w/.-]+\.\w{2,4})?['),.:;]*(?:\s|$))""",
    r"(\w\w:[/\\]+)(?:[^\s/\\]+|[^\s/:]+:(?!\d+[/\\])\S*)(?=@)",  # scheme://user:password@
    r"""((?:^|[\s'"]|/vsi\w+/))[\w.-]+:(?!\*+@)[^\s/\\]+(?=@)""",  # the same without a scheme
    r"(\b(?:geor|georaster|oci|odbc):)[^\s@]+",
    r"""((?:password|passwd|\bpwd|api_?key|access_token)\s*=\s*)(?:'(?:\\.|[^'])*'|"[^"]*"|\{[^}]*\}|\S+)""",
    r"(<UserPwd>)[^<]+",
)


class InputError(ValueError):
    """Unusable data, labels, options or model. The message names the place, the value and the remedy."""

    def __init__(self, message: str) -> None:
        super().__init__(redacted(message))


def redacted(text: str) -> str:
    """The text with *** for the signature or password of any address in it."""
    text = _GDAL_OPTIONS.sub(lambda match: f"/vsicurl/{unquote(match[1]).replace(' ', '%20')}", text)
    for secret in _SECRETS:
        text = re.sub(secret, r"\1***", text, flags=re.IGNORECASE)
    return text


def with_flags(text: str) -> str:
    """Messages name an option as Python does, in backquotes. This spells it as the command line does."""
    return re.sub(r"`([a-z_]*[a-z])_?`", lambda match: "--" + match[1].replace("_", "-"), text)


def listing(names: Iterable[object]) -> str:
    """Names for a one-line message."""
    shown = [quoted(str(name)) for name in names]
    return ", ".join(shown[:_LISTED]) + (f" and {len(shown) - _LISTED:,} more" if len(shown) > _LISTED else "")


def quoted(text: str) -> str:
    text = redacted(text[:2000])  # now, since half an address is not recognised
    return repr(text if len(text) <= 60 else text[:57] + "...")
