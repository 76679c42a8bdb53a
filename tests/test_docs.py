import re
import subprocess
import sys
from pathlib import Path

import pytest

from cupdask.workflow.job import read_job

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(language):
    found = ((page, code) for page in PAGES for code in re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S))
    return [pytest.param(code, id=page.stem) for page, code in found]


@pytest.mark.parametrize("code", examples("python"))
def test_python_examples_run(code, tmp_path):
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("text", examples("toml"))
def test_job_examples_are_valid(text, tmp_path):
    (tmp_path / "job.toml").write_text(text)
    assert read_job(str(tmp_path / "job.toml"), None, str(tmp_path))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#:]+)[)#]", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
