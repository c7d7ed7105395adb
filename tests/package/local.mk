# `./dev test` builds the packages and runs these scripts; `make check` does not.
EXTRA_DIST += debian tests/package/check tests/package/guest.sh tests/package/in-guest

check_PROGRAMS += tests/package/steady
tests_package_steady_LDADD = lib/libverbsd.la
