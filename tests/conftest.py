import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data_folder():
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("NANLASSO_DATA", default))
    if not folder.is_dir():
        pytest.skip("set NANLASSO_DATA to the folder of real data sets")
    return folder
