"""A result as a notebook shows it. All text is escaped, and nothing is loaded from elsewhere."""

import base64
from html import escape
from typing import Any

_LONGEST, _MOST_NAMED = 420, 30
_SWATCH = "display:inline-block;width:.9em;height:.9em;margin-right:.5em;border:1px solid #8888;background:#"


def as_html(text: str, kept: Any) -> str:
    """The summary, below a small picture of the map if there is one. MathJax would take $ in a name for a formula."""
    picture = _picture(kept) if hasattr(kept, "thumbnail") and kept.is_intact else ""
    return (
        f'<div class="tex2jax_ignore mathjax_ignore">{picture}<pre style="overflow-x:auto">{escape(text)}</pre></div>'
    )


def _picture(kept: Any) -> str:
    source = base64.b64encode(kept.thumbnail(_LONGEST)).decode()
    side = "width" if kept.grid.width >= kept.grid.height else "height"
    entries = [
        f'<div><span style="{_SWATCH}{bytes(kept.colours[code]).hex()}"></span>{code}: {escape(name)}</div>'
        for code, name in kept.legend.items()
    ]
    more = f"<div>and {len(entries) - _MOST_NAMED} more</div>" * (len(entries) > _MOST_NAMED)
    return (
        '<div style="display:flex;flex-wrap:wrap;gap:1em;align-items:flex-start;margin-bottom:1em">'
        f'<img alt="The map" src="data:image/png;base64,{source}" '
        f'style="{side}:{_LONGEST}px;image-rendering:pixelated">'
        f"<div>{''.join(entries[:_MOST_NAMED])}{more}</div></div>"
    )
