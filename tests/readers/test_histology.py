import csv
import random

import pytest

from cupdask.readers.clinical.histology import HISTOLOGY_WORDS, histology_of, histology_of_code

CODES = {
    "adenocarcinoma": "LUAD luad IDC ILC HGSOC CCRCC THPA IHCH PROSTATE BREAST COADREAD OVT ESCA KIRC OV",
    "squamous": "LUSC ESCC HNSC CSCC CESC ANSC",
    "small_cell": "SCLC MCC LUNE PRSCC HGNEC",
    "well_differentiated": "PANET LUCA THME PGNG PCPG",
    "neuroendocrine": "NECNOS GINET",
    "urothelial": "BLCA UTUC BLADDER",
    "carcinoma": "HCC ACC ACYC LUAS NSCLC UCS THAP SpCC LIHC",
    "mesothelioma": "PLEMESO MESO",
    "melanoma": "SKCM UM ARMM",
    "sarcoma": "GIST OS ULMS SCOS",
    "lymphoma": "DLBCLNOS CHL CLLSLL",
    "leukaemia": "AML MDS PCM BLL LAML",
    "germ_cell": "SEM OYST BCCA",
    "glial": "GBM SCGBM LGG",
    "embryonal": "NBL WT",
    "none_of_these": "GRCT SKCN",
    "mixed": "CERVIX LUNG CUP",
    None: "NOSUCHCODE codes",
}
TEXTS = {
    "adenocarcinoma": "Metastatic moderately differentiated mucinous adenocarcinoma | ACA | adeno-carcinoma | "
    "poorly differentiated adenocarcinoma | Lung Adenocarcinoma | invasive ductal carcinoma, grade 2 of 3 | "
    "high-grade serous carcinoma | signet-ring cell carcinoma | clear cell renal cell carcinoma | cholangiocarcinoma | "
    "papillary thyroid carcinoma | adenocarcinoma with neuroendocrine features | adenocarcinoma, favour lung primary | "
    "prostatic adenocarcinoma, Gleason 4+3=7 | NSCLC, adenocarcinoma | oesophageal adenocarcinoma | "
    "8140 | 8140/3 | M-8140/6 | M81403 | ICD-O-3: 8500/3 | 8480/3 mucinous adenocarcinoma | C34.9 8140/3",
    "squamous": "SCC | keratinising squamous cell carcinoma | non-keratinizing SCC | epidermoid carcinoma | 8070/3",
    "small_cell": "SCLC | small cell lung cancer | small-cell carcinoma | Merkel cell carcinoma | NEC G3 | 8041/3 | "
    "large cell neuroendocrine carcinoma | poorly differentiated NEC | small cell neuroendocrine carcinoma | 8013",
    "well_differentiated": "NET G1 | NET G3 | neuroendocrine tumour, WHO grade II | atypical carcinoid | 8240/3 | "
    "medullary thyroid carcinoma | paraganglioma | well differentiated neuroendocrine carcinoma",
    "neuroendocrine": "NEC | NET | neuroendocrine carcinoma | high-grade neuroendocrine tumor | 8246/3 | "
    "neuroendocrine neoplasm, grade 3 | carcinoid vs small cell carcinoma",
    "urothelial": "TCC | transitional cell carcinoma | urothelial carcinoma with squamous differentiation | 8120/3",
    "carcinoma": "poorly differentiated carcinoma | undifferentiated carcinoma | non-small cell carcinoma | NSCLC | "
    "non-squamous NSCLC | nonsmall cell lung cancer | adenosquamous carcinoma | sarcomatoid carcinoma | a ca | "
    "carcinosarcoma | adenocarcinoma vs SCC | carcinoma, favor adenocarcinoma | breast carcinoma | 8010/3 | 8046/3 | "
    "hepatocellular carcinoma, clear cell type | carcinoma with neuroendocrine features | 8070/3 adenocarcinoma",
    "mesothelioma": "sarcomatoid mesothelioma | malignant pleural mesothelioma, epithelioid type | 9050/3",
    "melanoma": "malignant melanoma | small cell melanoma | 8720/6",
    "sarcoma": "GIST | clear cell sarcoma | undifferentiated pleomorphic sarcoma | Ewing's sarcoma | 8936/1",
    "lymphoma": "DLBCL | diffuse large B-cell lymphoma | non-Hodgkin's lymphoma | follicular lymphoma | 9680/3",
    "leukaemia": "acute myeloid leukemia | myeloid sarcoma | 9861/3",
    "germ_cell": "seminoma | embryonal carcinoma | non-seminomatous germ cell tumor | choriocarcinoma",
    "glial": "glioblastoma | 9440/3",
    "undifferentiated": "Undifferentiated | poorly differentiated malignant tumour | 8000/3",
    None: " | lung | lung cancer | well differentiated | poorly differentiated | no evidence of carcinoma | "
    "non-squamous | not adenocarcinoma | negative for melanoma | melanoma (-) | carcinoma vs melanoma | ?lymphoma | "
    "carcinoma/sarcoma | possible sarcoma | rule out lymphoma | ductal carcinoma in situ | squamous papilloma | "
    "small round blue cell tumour | small cell neoplasm | mucinous neoplasm | 8140/0 | 8070/2 | 8720/3 carcinoma | "
    "1234 | 9999/3 | undifferentiated neoplasm with squamous features | carcinoma; carcinoma excluded | "
    "squamous metaplasia | squamous cells | neuroendocrine differentiation | urothelial cells | "
    "squamous features | sarcoma vs sarcomatoid",
}


@pytest.mark.parametrize(("histology", "codes"), CODES.items())
def test_codes_have_their_histology(histology, codes):
    assert [code for code in codes.split() if histology_of_code(code) != histology] == []


def test_every_oncotree_code_is_labelled(data):
    with (data / "reference/oncotree.tsv").open(encoding="utf-8") as table:
        assert {histology_of_code(row["code"]) for row in csv.DictReader(table, delimiter="\t")} == set(CODES) - {None}


@pytest.mark.parametrize(("histology", "texts"), TEXTS.items(), ids=map(str, TEXTS))
def test_a_pathologists_words_and_codes_give_their_class(histology, texts):
    assert {text: histology_of(text) for text in texts.split(" | ") if histology_of(text) != histology} == {}


def test_each_class_is_read_from_its_key_and_from_its_name():
    for histology, name in HISTOLOGY_WORDS.items():
        assert histology_of(histology) == histology_of(name) == histology


def test_no_text_raises_and_none_is_read_after_a_negation():
    rng = random.Random(0)
    pieces = [*" ".join(TEXTS.values()).split(), *"()/-+?\\\0\n\ud800İ²٨é", "9" * 600]
    for _ in range(3000):
        text = rng.choice([" ", "", "/"]).join(rng.choices(pieces, k=rng.randrange(6)))
        assert histology_of(text) in {*HISTOLOGY_WORDS, None}
        assert histology_of(f"no evidence of {text}") is None


@pytest.mark.parametrize(
    ("text", "histology"),
    [
        ("Malignant epithelioid neoplasm", "undifferentiated"),
        ("Adenocarcinoma, no squamous differentiation", "adenocarcinoma"),
        ("carcinoma with no squamous or glandular features", "carcinoma"),
        ("Carcinoma; melanoma and lymphoma excluded", "carcinoma"),
        ("Carcinoma, melanoma and lymphoma excluded", None),
        ("Carcinoma; melanoma not excluded", None),
        ("Carcinoma; melanoma cannot be ruled out", None),
        ("Carcinoma; malignancy excluded", None),
        ("no squamous differentiation", None),
    ],
)
def test_a_diagnosis_is_read_beside_what_is_plainly_denied(text, histology):
    assert histology_of(text) == histology
