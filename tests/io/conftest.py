import pandas as pd
import pytest

from gamma_core.datasets import read


@pytest.fixture
def saved(tmp_path):
    """Write a text, or columns as CSV, and give the file's path."""

    def saved(content, name="x.csv"):
        text = content if isinstance(content, str) else pd.DataFrame(content).to_csv(index=False)
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return saved


@pytest.fixture
def read_saved(saved):
    return lambda content, **options: read(saved(content), **options)
