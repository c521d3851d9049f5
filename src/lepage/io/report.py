"""A result as one self-contained HTML page."""

import base64
from collections.abc import Mapping
from html import escape

from lepage import __version__
from lepage.inference.results import Result
from lepage.inference.summary import show

STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1d2329; background: #fff;
       max-width: 68rem; margin: 2rem auto; padding: 0 1.25rem }
h3 { font-size: 1.6rem; line-height: 1.25; margin: 0 0 1rem }
h4 { font-size: 1.05rem; margin: 2rem 0 .5rem }
table { display: block; overflow-x: auto; border-collapse: collapse;
        font-variant-numeric: tabular-nums }
th, td { padding: .25rem .8rem; text-align: right; border-bottom: 1px solid #e3e7eb }
th:first-child { text-align: left; padding-left: 0 }
thead th { border-bottom: 2px solid #8a949e }
tbody th { font-weight: 500 }
.facts th, .facts td { text-align: left; border: 0; padding-block: .1rem; vertical-align: top }
.facts th { color: #5a6570; font-weight: 400; white-space: nowrap }
.facts td { overflow-wrap: anywhere }
ul { margin: 2rem 0; padding: .6rem 1rem .6rem 2rem; background: #f5f8fa;
     border-left: 3px solid #0072b2 }
ul:empty { display: none }
li { margin: .35rem 0 }
figure { margin: 0; break-inside: avoid }
img { max-width: 100% }
footer { margin-top: 2.5rem; border-top: 1px solid #e3e7eb }
"""
# The page loads nothing and runs nothing, whatever the data's labels say.
POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def report_page(result: Result, provenance: Mapping[str, object]) -> str:
    """The summary, every figure, and the ``provenance`` that lets a reader run it again."""
    summary = result.summary()
    rows = "".join(
        f"<tr><th>{escape(name)}</th><td><code>{escape(show(str(value)))}</code></td></tr>"
        for name, value in {**provenance, "version": f"lepage {__version__}"}.items()
    )
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">'
        f"<title>{escape(show(summary.title))}</title><style>{STYLE}</style></head>\n"
        f"<body>{summary._repr_html_()}\n"
        + "".join(_figure(result, kind) for kind in result.plot_kinds)
        + f'<footer><h4>How this was made</h4><table class="facts">{rows}</table></footer>'
        "</body></html>\n"
    )


def _figure(result: Result, kind: str) -> str:
    try:
        image = base64.b64encode(result.plot(kind)._repr_png_()).decode()  # type: ignore[attr-defined]
    except ValueError as error:  # a figure that this fit cannot have must not cost the page
        return f"<p>No {escape(kind)} plot: {escape(str(error))}.</p>\n"
    return (
        f"<figure><h4>Plot: {escape(kind)}</h4>"
        f'<img alt="{escape(kind)} plot" src="data:image/png;base64,{image}"></figure>\n'
    )
