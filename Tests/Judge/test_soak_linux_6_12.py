"""The long campaign on Linux 6.12. Each kernel has a file, so that two workers share the time."""

import pytest

from Judge import campaign, rig


@pytest.mark.soak
def test_no_cut_loses_flushed_data(tmp_path, capsys):
    with rig.start(tmp_path, "6.12") as started:
        campaign.soak(started, capsys)
