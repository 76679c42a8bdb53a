import pandas as pd
import pytest

from cupdask.errors import InputError
from cupdask.readers.annotations.oncotree import read_lineages
from cupdask.readers.annotations.types import CancerType, read_types
from cupdask.workflow.learning import Learning

TYPES = (
    CancerType("Lung adenocarcinoma", "LUAD", ("Non-small cell lung", "Lung")),
    CancerType("Melanoma, not uveal", "MEL", ()),
    CancerType("Small cell lung", "", ("Lung",)),
)


@pytest.mark.parametrize(
    "text",
    [
        "type\toncotree\tgroups\tnotes\nLung adenocarcinoma\tLUAD\tNon-small cell lung;Lung\tx\n"
        "Melanoma, not uveal\tMEL\nSmall cell lung\t\tLung\t\n",
        'Types\r\n\r\nGroups;Cancer Type;OncoTree code\r\n"Non-small  cell lung; Lung;";Lung adenocarcinoma;LUAD\r\n'
        "NA;Melanoma, not uveal;MEL\r\nNA;Melanoma, not uveal;MEL\r\nLUNG;Small cell lung ;N/A\r\n",
    ],
    ids=["clean", "from a spreadsheet"],
)
def test_types_have_codes_and_groups(write, text):
    assert read_types(write(text)) == TYPES


def test_either_codes_or_groups_are_enough(write):
    assert read_types(write("type,oncotree\nGIST,GIST\n")) == (CancerType("GIST", "GIST", ()),)
    assert read_types(write("type,groups\nGIST,Sarcoma\n")) == (CancerType("GIST", "", ("Sarcoma",)),)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Glioma\tDIFG\n", "not a table of cancer types"),
        ("sample\tcancer_type\nP1\tGlioma\n", "not a table of cancer types"),
        ("type\toncotree\n", "lists no cancer type"),
        ("type\toncotree\n\tDIFG\n", "line 2: the type has no name"),
        ("type\toncotree\nGlioma\tDIFG\nglioma\tGB\n", "line 3: 'glioma' is on line 2 too"),
        ("type\toncotree\nGlioma\tDIFG\nGlioblastoma\tDIFG\n", "line 3: 'DIFG' is on line 2 too"),
    ],
)
def test_an_unclear_table_of_types_is_refused(write, text, message):
    with pytest.raises(InputError, match=message):
        read_types(write(text))


def test_a_code_falls_under_the_nearest_type_above_it_or_the_narrowest_group_below(write):
    types = (
        "type,oncotree,groups\nAdeno,LUAD,Non-small;Lung\nSquamous,LUSC,Non-small;Lung\nSmall,SCLC,Lung\nSkin,MEL,\n"
    )
    tree = "Parent;Code\n;TISSUE\nTISSUE;LUNG\nLUNG;NSCLC\nNSCLC;LUAD\nNSCLC;lusc\nLUSC;SUB\nLUNG;SCLC\nTISSUE;MEL\n"
    tree += "LUNG;LCLC\n"
    known = Learning(types=write(types, "types.csv"), oncotree=write(tree, "tree.csv")).known_types()
    labels = pd.Series(["sub", "NSCLC", "LUNG", "LCLC", "TISSUE"])
    assert known.named(labels).tolist() == ["Squamous", "Non-small", "Lung", "LCLC", "TISSUE"]
    with pytest.raises(InputError, match="'A' among its own ancestors"):
        read_lineages(write("code,parent\nA,B\nB,A\n"))
