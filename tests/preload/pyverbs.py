#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""Runs rdma-core's own tests, from the python3-pyverbs package, and prints TAP.

    pyverbs.py DEVICE GID_INDEX [--list]

pyverbs.txt names each test. One that has a cause beside it is an exception, and the others must
pass. --list prints each test's outcome instead, to compare one device with another.
"""
import gzip
import importlib
import ipaddress
import pathlib
import sys
import tempfile
import unittest

PACKAGED = pathlib.Path("/usr/share/doc/rdma-core/tests")
MODULES = """addr atomic cq cq_events cqex device fork mr odp parent_domain pd qp qpex
             rdmacm relaxed_ordering""".split()


def unpack(directory):
    """The package imports every test_*.py that it finds, so the unwanted ones stay behind."""
    directory.mkdir()
    for source in PACKAGED.glob("*.py*"):
        name = source.name.removesuffix(".gz")
        if name.startswith("test_") and name[len("test_"):-len(".py")] not in MODULES:
            continue
        data = source.read_bytes()
        (directory / name).write_bytes(gzip.decompress(data) if name != source.name else data)


def add_address(test, device, port, gid_index):
    """The tests of rdmacm look for the interface of a PCI device, and skip without one.

    Soft-RoCE and the soft device are no PCI devices, so this gives them the port's IPv4 address.
    """
    with importlib.import_module("pyverbs.device").Context(name=device) as context:
        gids = (ipaddress.IPv6Address(context.query_gid(port, index).gid)
                for index in range(context.query_port(port).gid_tbl_len))
        address = next(gid.ipv4_mapped for gid in gids if gid.ipv4_mapped)
    test.args.append([device, port, gid_index, str(address), None])


def load(device, gid_index):
    sys.argv[1:] = ["--dev", device, "--gid", gid_index]
    importlib.import_module("args_parser").parser.parse_args()
    importlib.import_module("tests.base").RDMACMBaseTest._get_ip_mac = add_address
    for module in MODULES:
        module = importlib.import_module("tests.test_" + module)
        for suite in unittest.defaultTestLoader.loadTestsFromModule(module):
            yield from suite


def name_of(test):
    return test.id().removeprefix("tests.")


def run(test):
    """Returns "pass", "skip" or "fail", and why."""
    result = unittest.TestResult()
    unittest.TestSuite([test]).run(result)
    faults = result.errors + result.failures
    if faults:
        return "fail", faults[0][1]
    return ("skip", result.skipped[0][1]) if result.skipped else ("pass", "")


def read_causes():
    lines = pathlib.Path(__file__).with_suffix(".txt").read_text().splitlines()
    return dict(line.partition("\t")[::2] for line in lines if line and line[0] != "#")


def judge(tests, device):
    causes = read_causes()
    results = []

    def report(passed, name, detail):
        results.append(passed)
        print("ok" if passed else "not ok", len(results), f"- pyverbs on {device}: {name}")
        if not passed:
            print("#", detail.strip().replace("\n", "\n# "))

    strangers = set(causes) ^ set(map(name_of, tests))
    report(not strangers, "pyverbs.txt names the package's tests", "\n".join(sorted(strangers)))

    unexpected = []
    while tests:
        name = name_of(tests[0])
        outcome, detail = run(tests.pop(0))
        cause = causes.get(name, "")
        if not cause or (cause.startswith("on ") and not cause.startswith(f"on {device}:")):
            report(outcome == "pass", name, f"{outcome}: {detail}")
        elif outcome == "fail" and not cause.removeprefix(f"on {device}: ").startswith("fails"):
            unexpected.append(f"{name}: {detail}")
    report(not unexpected, "the exceptions skip, but for those known to fail", "".join(unexpected))
    print(f"1..{len(results)}")
    return all(results)


def main():
    device, gid_index, *options = sys.argv[1:]
    sys.stdout.reconfigure(line_buffering=True)
    sys.dont_write_bytecode = True
    # This directory has a pyverbs.py too.
    del sys.path[0]

    with tempfile.TemporaryDirectory() as directory:
        unpack(pathlib.Path(directory, "tests"))
        sys.path[:0] = [directory, directory + "/tests"]
        tests = list(load(device, gid_index))
        if options != ["--list"]:
            return 0 if judge(tests, device) else 1
        while tests:
            name = name_of(tests[0])
            outcome, detail = run(tests.pop(0))
            print(name, outcome, detail.strip().rpartition("\n")[2], sep="\t")
    return 0


sys.exit(main())
