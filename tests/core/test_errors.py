from ddl_explore.core.errors import counted


def test_words_agree_with_their_count():
    words = "row[s] match[es|] nothing, and [is|are] left out"
    assert counted(1, words) == "1 row matches nothing, and is left out"
    assert counted(1200, words) == "1,200 rows match nothing, and are left out"
