"""The HTML page as the output of a notebook's cell.

The page goes into a frame, whole, so it is saved with the notebook. The frame's sandbox lets the
page draw its charts, and keeps its scripts and styles apart from those of the notebook.
"""

from __future__ import annotations

import html

# The frame takes its colour scheme from here: that of JupyterLab, VS Code or Colab, and otherwise
# the browser's. Where a notebook is not trusted, the frame and this style are taken out, and the
# text shows in their place.
_STYLE = """
.stepscope-report { height: 640px; min-height: 160px; width: 100%; box-sizing: border-box;
  overflow: hidden; resize: vertical; border: 1px solid #8886; padding-bottom: 12px; }
.stepscope-report > iframe { display: block; width: 100%; height: 100%; border: 0; }
.stepscope-report > iframe + pre { display: none; }
[data-jp-theme-light="true"] .stepscope-report, .vscode-light .stepscope-report,
[theme="light"] .stepscope-report { color-scheme: light; }
[data-jp-theme-light="false"] .stepscope-report, .vscode-dark .stepscope-report,
[theme="dark"] .stepscope-report { color-scheme: dark; }
"""


def embed(page: str, text: str) -> str:
    return (
        f'<div class="stepscope-report"><style>{_STYLE}</style>'
        f'<iframe title="stepscope report" sandbox="allow-scripts" srcdoc="{html.escape(page)}">'
        f"</iframe><pre>{html.escape(text)}</pre></div>"
    )
