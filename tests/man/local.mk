TESTS += tests/man/check
EXTRA_DIST += tests/man/check
