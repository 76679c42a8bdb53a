from cupdask import storage


def test_a_url_with_brackets_is_removed_and_nothing_that_it_would_match_as_a_glob():
    for folder in ("run[1]", "run1"):
        storage.write_bytes(f"memory://brackets/{folder}/a.tsv", b"a")
    storage.remove("memory://brackets/run[1]")
    assert not storage.exists("memory://brackets/run[1]/a.tsv")
    assert storage.exists("memory://brackets/run1/a.tsv")
