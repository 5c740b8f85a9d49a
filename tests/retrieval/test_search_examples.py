def test_pieces_of_the_same_photograph_come_first(run_example):
    found = run_example("search_photos")
    assert set(found["results"]["label"]) == {"coffee"}
    assert found["precision"] > 0.85


def test_the_motorcycle_is_found_and_the_coins_are_not(run_example):
    assert run_example("find_object")["answers"] == ["motorcycle", "not in the catalogue"]


def test_the_copies_are_grouped_and_the_two_views_are_not(run_example):
    groups = run_example("find_copies")["groups"]
    assert groups["group"].tolist() == [0, 0, 0, 0, 1, 1, 1, 1]
    assert groups["image"].tolist() == list(range(8))
