check_LTLIBRARIES += tests/harness/libscratch.la
tests_harness_libscratch_la_SOURCES = tests/harness/scratch.c tests/harness/scratch.h

noinst_LTLIBRARIES += tests/harness/libtap.la
tests_harness_libtap_la_SOURCES = tests/harness/main.c tests/harness/tap.c tests/harness/tap.h

check_LTLIBRARIES += tests/harness/libdaemon.la
tests_harness_libdaemon_la_SOURCES = tests/harness/daemon.c tests/harness/daemon.h

noinst_LTLIBRARIES += tests/harness/libraw.la
tests_harness_libraw_la_SOURCES = \
	tests/harness/raw.c tests/harness/raw.h \
	tests/harness/raw_cm.c tests/harness/raw_cm.h \
	tests/harness/raw_objects.c tests/harness/raw_objects.h

# What needs libverbsd.
noinst_LTLIBRARIES += tests/harness/libharness.la
tests_harness_libharness_la_SOURCES = \
	tests/harness/complaints.c tests/harness/complaints.h \
	tests/harness/dialling.c tests/harness/dialling.h \
	tests/harness/expect.c tests/harness/expect.h \
	tests/harness/fixture.c tests/harness/fixture.h \
	tests/harness/flood.c tests/harness/flood.h \
	tests/harness/ledger.c tests/harness/ledger.h \
	tests/harness/peer.c tests/harness/peer.h \
	tests/harness/program.c tests/harness/program.h \
	tests/harness/puppets.c tests/harness/puppets.h \
	tests/harness/traffic.c tests/harness/traffic.h \
	tests/harness/udmabuf.h

test_daemon_libs = tests/harness/libdaemon.la tests/harness/libscratch.la
check_PROGRAMS += tests/harness/with-daemon
tests_harness_with_daemon_SOURCES = tests/harness/with-daemon.c
tests_harness_with_daemon_LDADD = $(test_daemon_libs)

if COVERAGE
daemon_worker_libconfine_la_SOURCES += tests/harness/coverage.c
coverage_ldflags = -Wl,--wrap=confine
endif
daemon_verbsd_worker_LDFLAGS = $(AM_LDFLAGS) $(coverage_ldflags)

noinst_HEADERS += tests/harness/closed_streams.h tests/harness/gid.h tests/harness/linger.h \
	tests/harness/must.h tests/harness/namespace.h \
	tests/harness/pattern.h tests/harness/reader.h tests/harness/steps.h
EXTRA_DIST += tests/harness/conda.sh tests/harness/container.sh tests/harness/manual.sh \
	tests/harness/tap.sh
