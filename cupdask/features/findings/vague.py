"""Findings that leave out their details, such as "KRAS mutation" or "ALK fusion".

In training every finding has its details, so one without would look like a rare and harmless one. It is counted as a
typical finding of its gene instead.
"""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from cupdask.features.findings.featuriser import FindingsFeaturiser
from cupdask.numerics.arrays import FloatArray
from cupdask.readers.vocabulary import FUSION, MUTATION

_FINER_KINDS = {
    "missense": ("mutated", "stretch", "codon"),
    MUTATION: ("mutated", "stretch", "codon", "truncated", "in_frame", "variant"),
}
# Reports name these by their exon: EGFR's 19, ERBB2's 20, KIT's 11 and MET's 14.
USUAL_CHANGES = {
    "EGFR in_frame": "E746_A750del",
    "ERBB2 in_frame": "Y772_A775dup",
    "KIT in_frame": "W557_K558del",
    "MET splice_site": "X1010_splice",
}


def counted_as_typical(listed: pd.DataFrame, featuriser: FindingsFeaturiser, usual: FloatArray) -> csr_array:
    """As `by_finding`, but a vague finding counts in each of its gene's columns by that column's `usual` share."""
    usual_changes = (listed["gene"] + " " + listed["event"]).map(USUAL_CHANGES).fillna("")
    counted = featuriser.by_finding(listed.assign(change=listed["change"].where(listed["change"] != "", usual_changes)))
    is_vague = listed["event"].isin([*_FINER_KINDS, FUSION]) & (listed["change"] == "") & (listed["partner"] == "")
    if not is_vague.any():
        return counted
    columns, rows = featuriser.columns, counted.tolil()
    names = np.array([column.name for column in columns.each])
    for finding in np.flatnonzero(is_vague):
        gene, event = listed["gene"].iloc[finding], listed["event"].iloc[finding]
        if event == FUSION:
            typical = usual * (columns.genes == gene) * (columns.kinds == "fused")
            for pair in np.flatnonzero((columns.kinds == "fusion") & ((columns.genes == gene) | (names == gene))):
                partner = names[pair] if columns.genes[pair] == gene else columns.genes[pair]
                typical[pair] = typical[(columns.genes == partner) & (columns.kinds == "fused")] = usual[pair]
        else:
            typical = usual * (columns.genes == gene) * np.isin(columns.kinds, _FINER_KINDS[event])
        if typical.any():
            of_event = (columns.kinds == "event") & (names == (FUSION if event == FUSION else "missense"))
            rows[finding] = (typical / typical.max()) ** 2 + of_event  # a design takes the root
    return rows.tocsr()
