"""./run mutate is too slow for CI, so its quotations of the source would go stale unseen."""
import runpy

from tools import ROOT


def test_each_break_still_fits_the_source():
    mutations = runpy.run_path(str(ROOT / "test/mutations.py"))["MUTATIONS"]
    assert mutations
    assert [each.name for each in mutations if not each.fits(ROOT)] == []
