# ./dev test runs these two, since they need the Debian packages.
EXTRA_DIST += tests/package/check tests/package/in-guest
