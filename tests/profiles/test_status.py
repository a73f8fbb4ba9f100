import tomllib

import pytest

from edge.core.errors import InputError
from edge.profiles.loading import load_profile, profile_from_document, profile_path
from edge.profiles.status import blind_phrase


@pytest.mark.parametrize(
    ("name", "status", "phrase"),
    [
        ("fall", {"protection": "not_worn"}, "the device is not being worn"),
        ("fall", {"protection": "protected", "stride_s": 1.1}, None),
        ("fall", {"protection": "no_signal", "service": "out_of_service"}, "out of service"),
        ("process", {"baseline": "learning"}, "still learning what is healthy"),
    ],
)
def test_a_profile_without_a_status_table_takes_that_of_its_signals(name, status, phrase):
    document = tomllib.loads(profile_path(name).read_text())
    del document["status"]
    assert blind_phrase(profile_from_document(document, profile_path(name)).status, status) == phrase


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"Status": {"warn": ["faling"]}}, 'Did you mean "falling"'),
        ({"{{ 7 }}": {"icon": "mdi:bell"}}, "its name may hold only"),
        ({"service": {"blind": []}}, "cannot be changed"),
    ],
)
def test_a_wrong_status_table_is_refused(table, message):
    with pytest.raises(InputError, match=message):
        load_profile("fall", {"status": table})
