"""A small copy of matplotlib's own font, which makes PDFs cheap to write.

For every PDF, matplotlib parses the whole font in Python to embed the few letters used. With
DejaVu Sans's 6,000 glyphs that is more work than drawing the figure, so it is cut down once.
"""

import atexit
import shutil
import tempfile
from functools import cache
from pathlib import Path

import matplotlib
from fontTools import subset
from matplotlib.font_manager import fontManager

_FAMILY = "Gamma Sans"
_LETTERS = "".join(map(chr, range(32, 127))) + "βγΦμσö±×−–…°"


@cache
def font_families() -> list[str]:
    """The small font, and then the whole one for any letter that it lacks."""
    options = subset.Options(hinting=False, layout_features=[], legacy_kern=True)
    options.drop_tables += ["FFTM", "GDEF", "GPOS", "GSUB", "MATH"]
    whole = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")
    folder = Path(tempfile.mkdtemp(prefix="gamma-font-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    with subset.load_font(whole, options) as font:
        cutter = subset.Subsetter(options)
        cutter.populate(text=_LETTERS)
        cutter.subset(font)
        font["name"].names = [name for name in font["name"].names if name.nameID == 0]  # copyright
        # By their numbers in the format: the family, style, full name and PostScript name.
        for number, name in {1: _FAMILY, 2: "Regular", 4: _FAMILY, 6: "GammaSans"}.items():
            font["name"].setName(name, number, platformID=3, platEncID=1, langID=0x409)
        font.save(folder / "small.ttf")
    fontManager.addfont(folder / "small.ttf")
    return [_FAMILY, "DejaVu Sans"]
