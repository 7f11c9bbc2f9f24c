"""Which edits change the digest of a model's training code, and which do not."""

import os
import shutil
import subprocess
import sys
import textwrap

import pytest

from gamma_core.fingerprint import Reach
from gamma_core.fingerprint.content import PACKAGE
from gamma_core.sweep.config.plugins import load_plugins
from gamma_core.sweep.estimators import sites_of, training_digest

PLUGIN = '''
"""Methods."""
import gamma_core as gc
from sklearn.base import BaseEstimator
{top}

def unused():
    return 100

@gc.register_model("mine")
class Mine(BaseEstimator):
    def fit(self, X: list):  # a comment
        """A docstring."""
        {inside}
        unused = self._step({use}, 200)
        if unused is None:
            raise ValueError("some words")
        return self

    def _step(self, value, rate):
        return value * rate * 300

    def predict(self, X):
        return X[:, 0] > 400

@gc.register_measure("mean")
def mean(cell):
    return 500

gc.register_measure("other")(lambda cell: 600)
'''
HELPER = "GAIN = 700\ndef gain():\n    return GAIN\ndef idle():\n    return 800\n"
PLAIN = {"top": "from kit.arithmetic import gain", "inside": "", "use": "gain()"}


@pytest.fixture
def digest_after(tmp_path):
    (tmp_path / "kit").mkdir()

    def digest_after(old="", new="", **imports):
        files = {
            "methods.py": PLUGIN.format(**PLAIN | imports),
            "kit/__init__.py": "from .arithmetic import *\n",
            "kit/arithmetic.py": HELPER,
        }
        assert any(old in text for text in files.values())
        for name, text in files.items():
            (tmp_path / name).write_text(textwrap.dedent(text.replace(old, new)))
        load_plugins([str(tmp_path / "methods.py")], tmp_path)
        return training_digest("mine")

    yield digest_after
    load_plugins([], tmp_path)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("# a comment", "# another\n\n"),
        ("A docstring.", "Better."),
        ("X: list", "X"),
        ("some words", "other words"),
        *((number, "1") for number in ("100", "400", "500", "600", "800")),
        ("def unused():", "@gc.register_measure('new')\ndef new(cell): pass\ndef unused():"),
    ],
)
def test_what_cannot_change_a_fit_changes_no_key(digest_after, old, new):
    assert digest_after() == digest_after(old, new)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        *((number, "1") for number in ("200", "300", "700")),
        ("def unused():", "import kit.arithmetic\nkit.arithmetic.GAIN = 1\ndef unused():"),
    ],
)
def test_training_arithmetic_changes_the_key(digest_after, old, new):
    assert digest_after() != digest_after(old, new)


@pytest.mark.parametrize(
    "imports",
    [
        {"top": "import kit.arithmetic", "use": "kit.arithmetic.gain()"},
        {"top": "import kit.arithmetic as sums", "use": "sums.gain()"},
        {"top": "from kit import arithmetic", "use": "getattr(arithmetic, 'ga' + 'in')()"},
        {"top": "from kit import gain as other", "use": "other()"},
        {"top": "from kit.arithmetic import *"},
        {"top": "try:\n    from kit import gain\nexcept ImportError:\n    pass"},
        {"top": "", "inside": "from kit.arithmetic import gain"},
        {"top": "import importlib", "use": "importlib.import_module('kit.arithmetic').gain()"},
        {"top": "from kit import gain\nTABLE = {}\nTABLE['a'] = gain", "use": "TABLE['a']()"},
        {"top": "from kit import gain", "use": "(lambda gain=gain: gain())()"},
    ],
)
def test_a_helper_counts_however_it_is_imported(digest_after, imports):
    assert digest_after(**imports) != digest_after("700", "1", **imports)


def test_any_method_counts_if_a_library_may_call_it(digest_after):
    base = {"top": "from sklearn.cluster import KMeans as BaseEstimator", "use": "1"}
    assert digest_after(**base) != digest_after("400", "1", **base)


@pytest.mark.parametrize("model", ["som", "ng", "gng", "gcs"])
def test_our_training_reaches_no_code_that_only_reads(model):
    reach = Reach(sites_of(model), calls=["fit"])
    assert {"gamma_core.kernels.context", "gamma_core.kernels.simd.vector"} <= set(reach.modules)
    readers = ("gamma_core.plot", "gamma_core.report", "gamma_core.sweep", "gamma_core.tasks")
    assert not [module for module in reach.modules if module.startswith(readers)]
    assert not {"anomaly_score", "topographic_function", "save", "stream"} & reach.attributes


def test_a_kept_digest_of_our_own_code_lasts_only_while_that_code_is_the_same(tmp_path):
    package = shutil.copytree(PACKAGE, tmp_path / "gamma_core")
    (package / "a.py").write_text("from gamma_core.gain import GAIN\nX = GAIN\n")
    sites = "Site('gamma_core.a', 'X'), Site('gamma_core', '__version__')"
    program = f"from gamma_core.fingerprint import *; print(code_digest({sites}))"

    def digest_with(gain):
        (package / "gain.py").write_text(f"GAIN = {gain}\n")
        env = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, env=env)

    first = digest_with(1)
    [kept] = tmp_path.glob("gamma-core/fingerprints/*")
    written = kept.stat().st_ino
    assert (digest_with(1), kept.stat().st_ino) == (first, written)
    assert digest_with(2) != first
    kept.write_text("[damaged")
    assert digest_with(1) == first
