check_LTLIBRARIES += tests/harness/libscratch.la
tests_harness_libscratch_la_SOURCES = tests/harness/scratch.c tests/harness/scratch.h

check_LTLIBRARIES += tests/harness/libtap.la
tests_harness_libtap_la_SOURCES = tests/harness/tap.c tests/harness/tap.h
tests_harness_libtap_la_CFLAGS = $(test_cflags)

check_LTLIBRARIES += tests/harness/libdaemon.la
tests_harness_libdaemon_la_SOURCES = tests/harness/daemon.c tests/harness/daemon.h
tests_harness_libdaemon_la_CPPFLAGS = $(AM_CPPFLAGS) \
	-DBUILT_DAEMON='"$(abs_top_builddir)/daemon/verbsd"'

check_LTLIBRARIES += tests/harness/libpeer.la
tests_harness_libpeer_la_SOURCES = \
	tests/harness/expect.c tests/harness/expect.h \
	tests/harness/pattern.h \
	tests/harness/peer.c tests/harness/peer.h \
	tests/harness/traffic.c tests/harness/traffic.h
tests_harness_libpeer_la_CFLAGS = $(test_cflags)

check_PROGRAMS += tests/harness/with-daemon
tests_harness_with_daemon_SOURCES = tests/harness/with-daemon.c
tests_harness_with_daemon_LDADD = $(test_daemon_libs)

if COVERAGE
daemon_worker_libconfine_la_SOURCES += tests/harness/coverage.c
coverage_ldflags = -Wl,--wrap=confine
endif
daemon_verbsd_worker_LDFLAGS = $(AM_LDFLAGS) $(coverage_ldflags)

noinst_HEADERS += tests/harness/closed_streams.h tests/harness/reader.h
EXTRA_DIST += tests/harness/conda.sh tests/harness/container.sh tests/harness/manual.sh \
	tests/harness/tap.sh
