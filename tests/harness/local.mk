check_LTLIBRARIES += tests/harness/libscratch.la
tests_harness_libscratch_la_SOURCES = tests/harness/scratch.c tests/harness/scratch.h

check_LTLIBRARIES += tests/harness/libtap.la
tests_harness_libtap_la_SOURCES = tests/harness/tap.c tests/harness/tap.h
tests_harness_libtap_la_CFLAGS = $(test_cflags)

check_LTLIBRARIES += tests/harness/libdaemon.la
tests_harness_libdaemon_la_SOURCES = tests/harness/daemon.c tests/harness/daemon.h
tests_harness_libdaemon_la_CPPFLAGS = $(AM_CPPFLAGS) \
	-DBUILT_DAEMON='"$(abs_top_builddir)/daemon/verbsd"'
