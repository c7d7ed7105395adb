TESTS += tests/examples/cache.sh tests/examples/run.sh
EXTRA_DIST += tests/examples/cache.sh tests/examples/expected.sh tests/examples/run.sh
