"""A small copy of matplotlib's own font, which makes PDFs cheap to write.

For every PDF, matplotlib parses the whole font in Python to embed the few letters used. With
DejaVu Sans's 6,000 glyphs that is more work than drawing the figure, so it is cut down once.
"""

from functools import cache
from pathlib import Path

import matplotlib
from matplotlib.font_manager import fontManager

from gamma_core.files import cache_folder, replacing
from gamma_core.fingerprint import digest

_FAMILY = "Gamma Sans"
_LETTERS = "".join(map(chr, range(32, 127))) + "βγΦμσö±×−–…°"


@cache
def font_families() -> list[str]:
    """The small font, and then the whole one for any letter that it lacks."""
    small = cache_folder() / f"font-{digest(matplotlib.__version__, _LETTERS)}.ttf"
    try:
        fontManager.addfont(small)
    except (OSError, RuntimeError):  # it is missing or damaged
        _cut_down(small)
        fontManager.addfont(small)
    return [_FAMILY, "DejaVu Sans"]


def _cut_down(small: Path) -> None:
    from fontTools import subset

    options = subset.Options(hinting=False, layout_features=[], legacy_kern=True)
    options.drop_tables += ["FFTM", "GDEF", "GPOS", "GSUB", "MATH"]
    whole = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")
    with subset.load_font(whole, options) as font, replacing(small) as temporary:
        cutter = subset.Subsetter(options)
        cutter.populate(text=_LETTERS)
        cutter.subset(font)
        font["name"].names = [name for name in font["name"].names if name.nameID == 0]  # copyright
        # By their numbers in the format: the family, style, full name and PostScript name.
        for number, name in {1: _FAMILY, 2: "Regular", 4: _FAMILY, 6: "GammaSans"}.items():
            font["name"].setName(name, number, platformID=3, platEncID=1, langID=0x409)
        font.save(temporary)
