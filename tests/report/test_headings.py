"""Tables and plots say what they count."""

from types import SimpleNamespace

import cupdask
from cupdask.cli import display
from cupdask.report.performance import _by_evidence


def test_a_models_table_tells_tumours_of_a_type_from_calls_that_name_it(capsys):
    display.show("info", cupdask.info("pan-cancer"), {})
    printed = " ".join(capsys.readouterr().out.split())
    assert "tumours of this type of those, ranked first calls naming this type of those, right" in printed
    assert "No call names 'other'" in printed


def test_hidden_evidence_is_shown_in_words_beside_all_the_evidence():
    without = {
        "segments_and_fusions": {"tumours": 9, "top1_accuracy": 0.7},
        "dna": {"tumours": 9, "top1_accuracy": 0.6},
    }
    (section,) = _by_evidence(
        {"ours": SimpleNamespace(metrics={"tumours": 9, "top1_accuracy": 0.8, "without": without})}
    )
    assert section.on_page.set_index("evidence")["top-1"].to_dict() == {
        "all the evidence": 0.8,
        "without DNA": 0.6,
        "without segments and fusions": 0.7,
    }
    assert all(words in section.svg for words in section.on_page["evidence"])
    assert section.table["group"].tolist() == ["dna", "segments_and_fusions"]
