"""A tumour's coarse histology, from its OncoTree code or from what a pathologist wrote.

Text is read only if every word of it is in the tables here. So any word that might change the meaning leaves the
histology unknown, and so does a negation, unless it is a clause of its own after the diagnosis. The tables are
model-labelled: no pathologist has checked them.
"""

import re
import unicodedata
from collections.abc import Set
from functools import cache, lru_cache
from importlib.resources import files

# The classes that a text can state, and their names in a report.
HISTOLOGY_WORDS = {
    "adenocarcinoma": "adenocarcinoma",
    "squamous": "squamous cell carcinoma",
    "small_cell": "small cell or high-grade neuroendocrine carcinoma",
    "well_differentiated": "well-differentiated neuroendocrine tumour",
    "neuroendocrine": "neuroendocrine neoplasm",
    "urothelial": "urothelial carcinoma",
    "carcinoma": "carcinoma",
    "mesothelioma": "mesothelioma",
    "melanoma": "melanoma",
    "sarcoma": "sarcoma",
    "lymphoma": "lymphoma",
    "leukaemia": "leukaemia",
    "germ_cell": "germ cell tumour",
    "glial": "glioma",
    "undifferentiated": "undifferentiated malignant neoplasm",
}
_CARCINOMAS = {"adenocarcinoma", "squamous", "small_cell", "neuroendocrine", "urothelial", "carcinoma"}
_NEUROENDOCRINE = {"small_cell", "well_differentiated", "neuroendocrine"}

# The phrases that mean each term. A term in lower case is a class. One in capitals only helps to settle the class.
# Spaces, hyphens and British or American spelling do not count, and the longest phrase wins.
_PHRASES = {
    "adenocarcinoma": "adenocarcinoma, adenoca, adeno, aca, adc, cystadenocarcinoma, cholangiocarcinoma, idc, ilc, "
    "pdac, luad, rcc, ccrcc, hgsc, hgsoc, lgsc, goblet cell carcinoid",
    "squamous": "squamous, epidermoid, scc, scca, sqcc, hnscc, lusc",
    "small_cell": "sclc, scnec, lcnec, oat cell, merkel",
    "well_differentiated": "carcinoid, typical carcinoid, atypical carcinoid, wdnet, paraganglioma, pheochromocytoma, "
    "insulinoma, gastrinoma, glucagonoma, islet cell, medullary thyroid, thyroid medullary, "
    "medullary carcinoma of thyroid, medullary carcinoma of the thyroid",
    "neuroendocrine": "neuroendocrine, nen",
    "neuroendocrine NET": "neuroendocrine tumor, net, pannet",
    "neuroendocrine ANY_CARCINOMA": "nec",
    "urothelial": "urothelial, transitional cell, transitional carcinoma, tcc",
    "carcinoma": "adenosquamous, carcinosarcoma, mmmt, hcc, hepatocellular carcinoma, adrenocortical carcinoma, "
    "adrenal cortical carcinoma, adenoid cystic, mucoepidermoid, basal cell carcinoma, myoepithelial carcinoma, "
    "nut carcinoma, nut midline carcinoma, metaplastic carcinoma",
    "mesothelioma": "mesothelioma",
    "melanoma": "melanoma",
    "sarcoma": "sarcoma, angiosarcoma, hemangiosarcoma, chondrosarcoma, fibrosarcoma, myxofibrosarcoma, liposarcoma, "
    "leiomyosarcoma, osteosarcoma, rhabdomyosarcoma, gist, gastrointestinal stromal tumor, mpnst, chordoma, "
    "malignant peripheral nerve sheath tumor, solitary fibrous tumor, desmoplastic small round cell tumor, dsrct",
    "lymphoma": "lymphoma, hodgkin disease, dlbcl, nhl, cll, sll, chronic lymphocytic leukemia",
    "leukaemia": "leukemia, lymphoblastic leukemia, aml, cml, myeloid sarcoma, myeloma, multiple myeloma",
    "germ_cell": "germ cell, seminoma, dysgerminoma, germinoma, teratoma, yolk sac, choriocarcinoma, "
    "embryonal carcinoma, nsgct, non seminoma",
    "glial": "glial, glioma, glioblastoma, glioblastoma multiforme, gbm, astrocytoma, oligodendroglioma, gliosarcoma, "
    "ependymoma",
    "undifferentiated NEOPLASM": "malignant epithelioid neoplasm, malignant epithelioid tumor, "
    "epithelioid malignant neoplasm, epithelioid malignant tumor, epithelioid malignancy",
    "ANY_CARCINOMA": "carcinoma, ca, nsclc, nscc, non small cell, carcinomatosis",
    "CANCER": "cancer",
    "NEOPLASM": "neoplasm, tumor, malignancy",
    "GLANDULAR": "glandular, gland forming, ductal, duct, lobular, serous, mucinous, colloid, endometrioid, "
    "clear cell, signet ring, acinar, tubular, renal cell, chromophobe, follicular, papillary thyroid, "
    "thyroid papillary, hurthle cell, poorly cohesive, lepidic, bronchioloalveolar",
    "SMALL_CELLS": "small cell",
    "WELL": "well differentiated, moderately differentiated, well diff, mod diff, wd, low grade, intermediate grade, "
    "g1, g2",
    "POORLY": "poorly differentiated, poorly diff, pd, undifferentiated, anaplastic",
    "HIGH_GRADE": "high grade, large cell",
    "GRADE_3": "g3, g4",
    "SUBTYPE": "non squamous, non mucinous, non clear cell, keratinizing, non keratinizing, basaloid, verrucous, "
    "papillary, micropapillary, solid, cribriform, medullary, diffuse, enteric, hepatoid, apocrine, oncocytic, "
    "mucin producing, sarcomatoid, spindle, giant cell, round cell, pleomorphic, epithelioid, epithelial, biphasic, "
    "rhabdoid, plasmacytoid, desmoplastic, amelanotic, nodular, superficial spreading, acral, lentiginous, myxoid, "
    "dedifferentiated, synovial, ewing, kaposi, alveolar, embryonal, stromal, hodgkin, hodgkins, non hodgkin, "
    "non hodgkins, b cell, t cell, large b cell, mantle cell, marginal zone, malt, burkitt, small lymphocytic, acute, "
    "chronic, myeloid, non seminomatous, immature, triple negative",
    # Words that say nothing of the class: those of any report, and organs.
    "": "a, an, the, of, in, to, from, and, with, by, consistent with, compatible with, positive for, involving, "
    "nos, not otherwise specified, unspecified, no special type, nst, metastatic, metastasis, metastases, met, "
    "primary, secondary, origin, unknown primary, unknown origin, site, recurrent, invasive, infiltrating, malignant, "
    "cell, type, subtype, variant, pattern, focal, extensive, predominant, necrosis, mixed, combined, classic, "
    "classical, conventional, usual, moderately, moderate, well, adrenal, ampullary, anal, anus, appendix, "
    "appendiceal, bile duct, biliary, bladder, bone, bowel, small bowel, brain, breast, mammary, bronchus, bronchial, "
    "cervix, cervical, endocervical, colon, colonic, colorectal, cutaneous, skin, duodenum, duodenal, endometrium, "
    "endometrial, esophagus, esophageal, gastroesophageal, junction, gallbladder, gastric, stomach, gastrointestinal, "
    "gi, upper, lower, tract, head, neck, hepatic, intrahepatic, extrahepatic, liver, ileum, ileal, intestine, "
    "intestinal, small intestine, kidney, renal, larynx, laryngeal, lung, pulmonary, lymph, node, mediastinal, "
    "mucosal, mullerian, nasopharyngeal, oral, oropharynx, oropharyngeal, ovary, ovarian, pancreas, pancreatic, "
    "pancreatobiliary, pancreaticobiliary, peritoneum, peritoneal, pleura, pleural, prostate, prostatic, rectum, "
    "rectal, salivary, gland, soft tissue, testis, testicular, thymus, thymic, thyroid, tongue, tonsil, urinary, "
    "uterus, uterine, uveal, vulva, vulvar, left, right",
}
# ICD-O-3's morphology codes. The first range that holds a code wins.
_MORPHOLOGIES = {
    "undifferentiated": "8000-8005",
    "ANY_CARCINOMA": "8010-8012 8020-8022 8046 8050 8230",
    "small_cell": "8013 8041-8045 8247",
    "neuroendocrine ANY_CARCINOMA": "8246",
    "carcinoma": "8014-8035 8090-8110 8121 8123-8124 8154 8170-8180 8200 8244-8245 8337 8370 8390-8410 8430 8452 "
    "8510-8514 8560-8562 8575 8580-8589 8941 8950-8951 8980-8982",
    "squamous": "8051-8086",
    "urothelial": "8120-8131",
    "well_differentiated": "8150-8158 8240-8242 8249 8345 8680-8700",
    "adenocarcinoma": "8140-8147 8160-8163 8190 8201-8221 8243 8250-8265 8290-8344 8350 8380-8384 8440-8552 8570-8576",
    "melanoma": "8720-8780",
    "sarcoma": "8800-8921 8930-8936 8990-8991 9040-9045 9120-9261 9364-9372 9540-9561 9580-9581",
    "mesothelioma": "9050-9053",
    "germ_cell": "9060-9101",
    "glial": "9380-9460",
    "lymphoma": "9590-9719 9735-9738 9823",
    "leukaemia": "9731-9734 9800-9993",
}

_STAINS = re.compile(r"[,;(] ?(p\d\d|ck ?\d+|ttf-?1|hpv|er|pr|her2|cdx2|gata3|pax8)[ -]?(positive|negative|[+-])\)?")
_LONGEST_TEXT = 500
_MOST_WORDS_IN_PHRASE = 5
_LONGEST_ABBREVIATION = 4
_MORPHOLOGY = re.compile(r"\b(?:m-?)?([89]\d{3})(?: ?/ ?(\d)[1-9]?|(\d))?\b", re.ASCII)
_GRADE = re.compile(r"\b(?:who )?(?:grade|g)[ :-]*([1-4]|iv|i{1,3})\b(?: ?(?:of|/) ?[34]\b)?")
_ROMAN = {"i": "1", "ii": "2", "iii": "3", "iv": "4"}
# A Gleason score, a topography code, and the name of the coding system.
_IRRELEVANT = re.compile(r"\bicd-?o(?:-?3)?\b|\bgleason(?: score)?[\d +=()]*|\bc\d\d(?:\.?\d)?\b")
_DOUBT = re.compile(r"\b(?:or|vs|versus|favou?r(?:s|ing)?|probabl[ey]|possibl[ey]|(?:most )?likely|suggestive of)\b")
_FEATURES = re.compile(r"\b(?:with|showing)\b(.*?)\b(?:features|differentiation|morphology|pattern|metaplasia)\b")
# A comma does not set off what is excluded: "carcinoma, melanoma and lymphoma excluded" may exclude all three.
_DENIED = re.compile(
    r"(?:(?:[,;.(] ?|\bwith )no|\bwithout) ([^,;.]+?) (?:features|differentiation|component)\b"
    r"|[;.(]([^;.(]+?) (?:(?:is|are|was|were) )?(?:excluded|ruled out)(?=[;.)]|$)"
)


def histology_of_code(code: str) -> str | None:
    """The histology of an OncoTree or TCGA code in any letter case, or None if it is no known code.

    The classes are the rows of oncotree_histology.tsv. `mixed` is for a code that does not settle the class.
    """
    return _histologies_by_code().get(code.strip().upper())


@cache
def _histologies_by_code() -> dict[str, str]:
    lines = files(__package__).joinpath("oncotree_histology.tsv").read_text(encoding="utf-8").splitlines()
    _header, *rows = (line.split("\t") for line in lines if not line.startswith("#"))
    return {code: histology for histology, codes in rows for code in codes.split()}


def known_histology(text: str) -> str:
    """The class of an option's text. If there is none, the ValueError lists what is understood."""
    if histology := histology_of(text):
        return histology
    raise ValueError(
        f"that is not understood. Give an ICD-O-3 morphology code, or one of: {', '.join(HISTOLOGY_WORDS.values())}"
    )


@lru_cache(maxsize=4096)
def histology_of(text: str) -> str | None:
    """The class, a key of HISTOLOGY_WORDS, that a pathologist's words or ICD-O-3 code state. None if not understood.

    Organs do not count. A doubt between classes gives the class that covers them all, if there is one.
    """
    if len(text) > _LONGEST_TEXT:
        return None
    text = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    if text in HISTOLOGY_WORDS:
        return text
    text = re.sub("[\N{HYPHEN}-\N{EM DASH}]", "-", text)
    text = _STAINS.sub("", text)
    denied = [_terms(re.sub(r"\bn?or\b", "and", "".join(clause))) for clause in _DENIED.findall(text)]
    histology = _affirmed_class(_DENIED.sub(" ", text))
    # What is denied must be understood, and be some other kind of tumour.
    are_others = (
        terms and terms - {"NEOPLASM", "CANCER"} and histology not in {*terms, _class_of(terms)} for terms in denied
    )
    return histology if all(are_others) else None


def _affirmed_class(text: str) -> str | None:
    """The class of a text in lower case that denies nothing."""
    # "Urothelial carcinoma with squamous differentiation" is urothelial, so such a clause only has to be understood.
    features = [_terms(clause) for clause in _FEATURES.findall(text)]
    diagnosis, *alternatives = map(_terms, _DOUBT.split(_FEATURES.sub(" ", text)))
    if diagnosis is None or None in features or None in alternatives:
        return None
    # An alternative without terms is only about the organ: "adenocarcinoma, favour lung".
    histology = _covering({_class_of(diagnosis), *(_class_of(terms) for terms in alternatives if terms)})
    return None if histology == "undifferentiated" and any(features) else histology


def _terms(text: str) -> set[str] | None:
    """The terms that a text's codes and phrases mean, or None if any part of it is unknown."""
    meanings = [_morphology(int(code), slashed or joined) for code, slashed, joined in _MORPHOLOGY.findall(text)]
    text = _IRRELEVANT.sub(" ", _MORPHOLOGY.sub(" ", text))
    text = _GRADE.sub(lambda grade: f" g{_ROMAN.get(grade[1], grade[1])} ", text)
    words = re.findall(r"\(-\)|[^\s,.;:()/_&-]+", re.sub("['\N{RIGHT SINGLE QUOTATION MARK}]s\\b", "", text))
    while words:
        n_words, meaning = _leading_phrase(words)
        meanings.append(meaning)
        words = words[n_words:]
    return None if None in meanings else set(" ".join(filter(None, meanings)).split())


def _leading_phrase(words: list[str]) -> tuple[int, str | None]:
    """The number of words in the longest known phrase at the start, and its terms."""
    for n_words in range(min(len(words), _MOST_WORDS_IN_PHRASE), 1, -1):
        key = _spelling_key("".join(words[:n_words]))
        if key in _meanings() and len(key) > _LONGEST_ABBREVIATION:  # "a ca" is not ACA
            return n_words, _meanings()[key]
    return 1, _meanings().get(_spelling_key(words[0]))


@cache
def _meanings() -> dict[str, str]:
    return {_spelling_key(phrase): terms for terms, phrases in _PHRASES.items() for phrase in phrases.split(",")}


def _spelling_key(phrase: str) -> str:
    key = re.sub("[ao]e", "e", phrase.replace(" ", "")).replace("tumour", "tumor").replace("ising", "izing")
    return re.sub(r"(oma|tumor|neoplasm)s$", r"\1", key)


def _morphology(code: int, behaviour: str) -> str | None:
    """The terms of an ICD-O-3 code. Benign (/0), borderline (/1) and in situ (/2) tumours have none."""
    for terms, spans in _MORPHOLOGIES.items():
        if any(int(span[:4]) <= code <= int(span[-4:]) for span in spans.split()):
            # Older editions give /1 to GISTs, carcinoids and paragangliomas, which do spread.
            may_spread = behaviour == "1" and (code == 8936 or terms == "well_differentiated")
            return terms if behaviour in ("", "3", "6", "9") or may_spread else None
    return None


def _class_of(terms: Set[str]) -> str | None:
    """The class of one diagnosis."""
    classes = {term for term in terms if term in HISTOLOGY_WORDS and term != "undifferentiated"}
    is_carcinoma = "ANY_CARCINOMA" in terms
    # A "small cell tumour" may be a lymphoma or a sarcoma, and those have small cell variants.
    if "SMALL_CELLS" in terms and classes <= _CARCINOMAS and (classes or is_carcinoma or "NEOPLASM" not in terms):
        classes.add("small_cell")
    if "neuroendocrine" in classes:
        classes.remove("neuroendocrine")
        classes |= _neuroendocrine_grades(terms) or (set() if classes & _NEUROENDOCRINE else {"neuroendocrine"})
    if classes:
        return None if is_carcinoma and not classes <= _CARCINOMAS | _NEUROENDOCRINE else _covering(classes)
    if "GLANDULAR" in terms and (is_carcinoma or "CANCER" in terms):
        return "adenocarcinoma"
    if is_carcinoma:
        return "carcinoma"
    return "undifferentiated" if "undifferentiated" in terms or {"POORLY", "NEOPLASM"} <= terms else None


def _neuroendocrine_grades(terms: Set[str]) -> set[str]:
    """In WHO's terms a neuroendocrine tumour of grade 3 is well differentiated, and such a carcinoma is not."""
    is_well = "WELL" in terms or {"NET", "GRADE_3"} <= terms
    is_high_grade_carcinoma = "ANY_CARCINOMA" in terms and not terms.isdisjoint({"HIGH_GRADE", "GRADE_3"})
    grades = {"well_differentiated": is_well, "small_cell": "POORLY" in terms or is_high_grade_carcinoma}
    return {grade for grade, is_stated in grades.items() if is_stated}


def _covering(classes: Set[str | None]) -> str | None:
    """The narrowest class that covers all of these."""
    if len(classes) == 1:
        return next(iter(classes))
    if classes <= _NEUROENDOCRINE:
        return "neuroendocrine"
    return "carcinoma" if classes <= _CARCINOMAS else None
