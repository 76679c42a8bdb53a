"""The page's HTML, which is the same for every user: its fields, its examples and the model's facts."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from cupdask import __version__
from cupdask.web import limits
from cupdask.web.queries import FILES, TEXTS

# What the page calls the options. Any other has its own name, with spaces.
_LABELS = {
    "sample": "Sample id",
    "assay": "Panel",
    "consider": "Types under consideration",
    "build": "Genome build",
    "waive_filter": "Filters to waive",
    "quantity": "Column of expression",
    "samples": "Sample sheet",
    "findings": "Table of findings",
    "copy_number": "Genes' copy number",
    "panels": "Panel's genes",
    "priors": "Local case mix",
}
_FIRST_KINDS = ("lab_report", "mutations", "segments", "fusions", "expression", "copy_number", "findings", "samples")

# These patients are made up.
EXAMPLES: dict[str, dict[str, Any]] = {
    "Liver lesion": {
        "sample": "MADE-UP-1",
        "finding": ["KRAS G12C", "STK11 E199*", "KEAP1 G333C", "TP53 R273L", "PD-L1 TPS 5%"],
        "sex": "female",
        "age": "64",
        "biopsy_site": "liver",
        "histology": "adenocarcinoma",
    },
    "Ascites": {
        "sample": "MADE-UP-2",
        "finding": ["KRAS G12V", "TP53 R175H", "MSS"],
        "sex": "female",
        "age": "58",
        "biopsy_site": "ascites",
        "histology": "mucinous adenocarcinoma",
        "consider": "pancreas; colon; ovary",
    },
    "Neck node": {
        "sample": "MADE-UP-3",
        "finding": ["PIK3CA E545K", "FGFR3 S249C", "HPV positive"],
        "sex": "male",
        "age": "55",
        "biopsy_site": "neck node",
        "histology": "squamous cell carcinoma",
    },
}
_SHEET = {
    "sample": "S27-103",
    "sex": "F",
    "age": "67",
    "biopsy_site": "liver",
    "histology": "adenocarcinoma",
    "consider": "pancreas; colon",
}


def page(facts: dict[str, Any]) -> str:
    """The page for a model with these `facts`."""
    labels = {name: _LABELS.get(name, name.replace("_", " ").capitalize()) for name in (*TEXTS, *FILES)}
    for_script = {
        "labels": labels,
        "kinds": list(dict.fromkeys([*_FIRST_KINDS, *FILES])),
        "examples": EXAMPLES,
        "completions": facts["completions"],
        "fullNames": facts["full_names"],
        "limits": {"bytes": limits.UPLOAD_BYTES, "files": limits.FILES, "lines": limits.LINES},
    }
    environment = Environment(
        loader=PackageLoader("cupdask.web"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    return environment.get_template("page.html").render(
        model=facts,
        options=TEXTS,
        for_script=for_script,
        limits=limits,
        version=__version__,
        labels=labels,
        sheet=_SHEET,
    )
