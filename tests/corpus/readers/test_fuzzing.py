import pytest

from benchmarks.fuzz_readers import TARGETS, run_case


@pytest.mark.parametrize("target", TARGETS)
def test_the_first_cases_of_the_fuzzer(target):
    for seed in range(30 if target in ("archive", "warc", "xlsx") else 260):
        run_case(target, seed)
