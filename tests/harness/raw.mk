check_LTLIBRARIES += tests/harness/libraw.la
tests_harness_libraw_la_SOURCES = \
	tests/harness/raw.c tests/harness/raw.h \
	tests/harness/raw_objects.c tests/harness/raw_objects.h
tests_harness_libraw_la_CFLAGS = $(test_cflags)

check_LTLIBRARIES += tests/harness/libledger.la
tests_harness_libledger_la_SOURCES = tests/harness/ledger.c tests/harness/ledger.h tests/harness/must.h

check_LTLIBRARIES += tests/harness/libflood.la
tests_harness_libflood_la_SOURCES = tests/harness/flood.c tests/harness/flood.h

noinst_HEADERS += tests/harness/gid.h
