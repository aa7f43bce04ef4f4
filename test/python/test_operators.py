import re

import numpy as np
import pytest

from race import RaceError
from race.operators.catalogue import matching_nodes
from race.operators.nodes import boxes, distinct_places


def names(*patterns):
    return [node.name for node in matching_nodes([re.compile(pattern) for pattern in patterns])]


def test_every_case_has_a_name_of_its_own():
    assert len(names()) == len(set(names())) == 229


def test_patterns_choose_each_case_once():
    assert names("^STFT", "frame400", "Det_") == [
        "Det_float_5000x3x3",
        "STFT_frame400_1x16000x1",
        "STFT_frame512_1x16000x1",
    ]


def test_a_case_is_named_after_its_first_input_that_is_not_stored():
    assert names("embedding") == ["Gather_embedding_1x512"]


def test_a_pattern_without_a_case_is_refused():
    with pytest.raises(RaceError, match="no case matches 'Convolution'"):
        names("Conv", "Convolution")


def test_every_operand_draws_what_it_declares():
    random = np.random.default_rng(0)
    for node in matching_nodes([]):
        for operand in filter(None, node.operands):
            array = operand.draw(random)
            assert (array.shape, array.dtype) == (operand.shape, operand.dtype), node.name
            assert array.flags.c_contiguous and np.isfinite(array).all(), node.name


def test_places_do_not_repeat():
    places = distinct_places(6, (2, 3)).draw(np.random.default_rng(0))
    assert sorted(map(tuple, places)) == list(np.ndindex(2, 3))


def test_boxes_have_the_sides_asked_for():
    corners = boxes((100, 4), 600, (20, 100)).draw(np.random.default_rng(0))
    sides = corners[:, 2:] - corners[:, :2]
    assert 20 <= sides.min() < 30 and 90 < sides.max() <= 100
