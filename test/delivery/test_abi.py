"""The ABI is the baseline's, and the check tells breaks from additions."""
import re
import shutil

import pytest

import abi
from tools import BUILD


@pytest.fixture(scope="module")
def functions():
    return abi.exports(BUILD / "lib")


def test_programs_built_against_the_baseline_still_work(functions):
    assert abi.breaks(abi.describe(functions, abi.INCLUDE)) == ""


@pytest.fixture(scope="module")
def today(functions, tmp_path_factory):
    path = tmp_path_factory.mktemp("abi") / "today.abi"
    abi.write(abi.describe(functions, abi.INCLUDE), path)
    return path


@pytest.fixture
def after_edit(functions, today, tmp_path):
    def check(pattern, replacement):
        include = shutil.copytree(abi.INCLUDE, tmp_path / "include")
        header = include / "dpverbs/verbs.h"
        text, count = re.subn(pattern, replacement, header.read_text(), count=1, flags=re.S)
        assert count == 1
        header.write_text(text)
        return abi.breaks(abi.describe(functions, include), today)
    return check


SPARE_OF_WC = r"(struct dpv_wc {.*?)uint32_t reserved\[(\d+)\];"
BREAKS = {
    "a parameter's type": (r"(dpv_poll_cq\(struct dpv_cq \*cq,) int", r"\1 long", "dpv_poll_cq"),
    "another parameter": (r"int dpv_progress\(", r"int dpv_progress(int flags, ", "dpv_progress"),
    "a result's type": (r"uint32_t dpv_qp_num", "uint64_t dpv_qp_num", "dpv_qp_num"),
    "a callback's type": (r"void dpv_cq_callback\(", r"void dpv_cq_callback(int, ", "callback"),
    "a struct's size": (SPARE_OF_WC, r"\g<0> uint64_t more;", "dpv_wc"),
    "a member that moves others": (
        r"(struct dpv_wc {)(.*?)uint32_t reserved\[(\d+)\];",
        r"\1 uint64_t more; \2 uint32_t reserved[\3 - 2];", "dpv_wc"),
    "a member's name": (r"uint32_t byte_len;", "uint32_t length;", "byte_len"),
    "a member's type": (r"uint32_t byte_len;", "float byte_len;", "byte_len"),
    "an order within a union": (r"(uint64_t compare_add;)\s*(uint64_t swap;)", r"\2 \1", "swap"),
    "an enum's value": (r"DPV_PORT_ACTIVE = 4", "DPV_PORT_ACTIVE = 5", "DPV_PORT_ACTIVE"),
    "a flag's value": (r"DPV_WC_WITH_INV = 1 << 3", "DPV_WC_WITH_INV = 1 << 9", "WITH_INV"),
    "a lost flag": (r"DPV_WC_WITH_INV = 1 << 3,", "", "WITH_INV"),
    "a macro's value": (r"DPV_GID_STRLEN 46", "DPV_GID_STRLEN 64", "DPV_GID_STRLEN"),
}
ADDITIONS = {
    "a reserved field": (SPARE_OF_WC, r"\1 uint32_t more; uint32_t reserved[\2 - 1];"),
    "the last reserved field": (r"(struct dpv_recv_wr {.*?)reserved;", r"\1more;"),
    "a member of a union": (r"} rdma;", "} rdma; struct { uint64_t address; } more;"),
    "an enum's value": (r"DPV_PORT_ACTIVE = 4,", r"\g<0> DPV_PORT_MORE = 99,"),
    "a type and a macro": (r"struct dpv_pd;", "\\g<0>\nstruct dpv_x { int a; };\n#define DPV_X 1"),
}


@pytest.mark.parametrize("name", BREAKS)
def test_a_break_fails(name, after_edit):
    pattern, replacement, culprit = BREAKS[name]
    assert culprit in after_edit(pattern, replacement)


@pytest.mark.parametrize("name", ADDITIONS)
def test_an_addition_passes(name, after_edit):
    assert after_edit(*ADDITIONS[name]) == ""


def test_a_function_may_come_but_not_go(functions, today, tmp_path):
    fewer = {label: name for label, name in functions.items() if name != "dpv_progress"}
    assert "dpv_progress" in abi.breaks(abi.describe(fewer, abi.INCLUDE), today)
    abi.write(abi.describe(fewer, abi.INCLUDE), tmp_path / "older.abi")
    assert abi.breaks(abi.describe(functions, abi.INCLUDE), tmp_path / "older.abi") == ""


def test_the_baseline_holds_sonames_and_symbol_versions():
    assert "dpv_poll_cq__DPVERBS_1__libdpverbs_so_1" in abi.BASELINE.read_text()
