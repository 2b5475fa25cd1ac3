"""A notebook that records one cell twice, run by Jupyter's own kernel and then made a page."""

import html
import json
import re

SET_UP = """
import time

import stepscope
import torch

model = torch.nn.Sequential(torch.nn.Linear(256, 256), torch.nn.ReLU(), torch.nn.Linear(256, 8))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
reports = []

def log_metrics():
    time.sleep(0.03)
"""

RECORDED_CELL = """
with stepscope.record("run.sqlite") as recording:
    for _ in range(steps):
        optimizer.zero_grad()
        model(torch.ones(64, 256)).sum().backward()
        log_metrics()
        optimizer.step()
reports.append(recording.report())
reports[-1]
"""

QUERIES = """
import pandas

print([len(pandas.DataFrame(each.sql("SELECT * FROM steps"))) for each in reports])
"""

CELLS = [SET_UP, "steps = 12", RECORDED_CELL, "steps = 20", RECORDED_CELL, QUERIES]

RUN_NOTEBOOK = """
    import sys
    from pathlib import Path

    import nbclient
    import nbconvert
    import nbformat

    notebook = nbformat.v4.new_notebook()
    notebook.cells = [nbformat.v4.new_code_cell(source.strip()) for source in sys.argv[1:]]
    client = nbclient.NotebookClient(notebook, startup_timeout=240)
    client.create_kernel_manager().transport = "ipc"  # Sockets in this folder need no free port.
    client.execute()
    nbformat.write(notebook, "run.ipynb")
    Path("run.html").write_text(nbconvert.HTMLExporter().from_filename("run.ipynb")[0], "utf-8")
"""


def test_both_recordings_of_a_cell_show_their_report(run_script, notebook_python, tmp_path):
    # Neither the user's kernels nor their start-up files take part.
    homes = {name: str(tmp_path / name) for name in ("JUPYTER_DATA_DIR", "IPYTHONDIR")}
    run_script(RUN_NOTEBOOK, *CELLS, python=notebook_python, **homes)

    cells = json.loads((tmp_path / "run.ipynb").read_text())["cells"]
    for cell, steps in (cells[2], 12), (cells[4], 20):
        (shown,) = [output["data"] for output in cell["outputs"] if "data" in output]
        assert f" {steps} steps " in shown["text/plain"][0]
        assert "log_metrics" in "".join(shown["text/plain"])
    assert cells[5]["outputs"][0]["text"] == ["[12, 20]\n"]

    frames = re.findall(r"""srcdoc=(["'])(.*?)\1""", (tmp_path / "run.html").read_text(), re.S)
    pages = [html.unescape(page) for _, page in frames]
    assert [re.search(r'"fact">(\d+) steps', page)[1] for page in pages] == ["12", "20"]
    assert all('data-chart="flame"' in page and 'data-chart="memory"' in page for page in pages)
