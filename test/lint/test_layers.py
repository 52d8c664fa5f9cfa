"""The lint of layers can fail."""
import shutil
import sys

import pytest

from tools import ROOT, run

LINT = ROOT / "test/lint/layers.py"


def lint(tree, source, include, header, status):
    (tree / "doc").mkdir()
    shutil.copy(ROOT / "doc/architecture.md", tree / "doc")
    for name, text in {header: "", source: f"\n#include {include}\n"}.items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_text(text)
    return run(sys.executable, LINT, tree, status=status).stderr


@pytest.mark.parametrize("source, include, header", [
    ("lib/wire/a.c", '"transport/b.h"', "lib/transport/b.h"),
    ("lib/wire/a.h", "<transport/b.h>", "lib/transport/b.h"),
    ("lib/transport/srd/a.c", '"../../link/b.h"', "lib/link/b.h"),
    ("lib/worker/a.c", '"drivers.h"', "drivers/drivers.h"),
    ("drivers/host/a.c", '"queue/b.h"', "lib/queue/b.h"),
    ("lib/ulp/net/a.c", '"util/b.h"', "lib/util/b.h"),
    ("lib/compat/a.c", '"net/b.h"', "lib/ulp/net/b.h"),
    ("app/perf/a.c", '"../../lib/verbs/b.h"', "lib/verbs/b.h"),
    ("include/dpverbs/a.h", "<dpvtext/b.h>", "include/dpvtext/b.h"),
])
def test_a_forbidden_include_is_named(source, include, header, tmp_path):
    said = lint(tmp_path, source, include, header, status=1)
    assert said.startswith(f"{source}:2: ") and said.endswith(f" may not include {header}\n")


@pytest.mark.parametrize("source, include, header", [
    ("lib/transport/a.c", '"wire/b.h"', "lib/wire/b.h"),
    ("drivers/host/a.c", '"link/b.h"', "lib/link/b.h"),
    ("app/perf/a.c", "<dpverbs/b.h>", "include/dpverbs/b.h"),
])
def test_an_allowed_include_passes(source, include, header, tmp_path):
    assert not lint(tmp_path, source, include, header, status=0)


def test_a_new_folder_needs_a_layer(tmp_path):
    said = lint(tmp_path, "lib/new/a.c", "<stdio.h>", "lib/util/b.h", status=1)
    assert "lib/new/a.c: its folder is not among the layers" in said
