TESTS += tests/examples/run.sh
EXTRA_DIST += tests/examples/expected.sh tests/examples/run.sh
