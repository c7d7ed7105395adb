# The programs that `verbsctl selftest` runs.
pkglibexec_PROGRAMS += client/selftest/verbsd-selftest-job
client_selftest_verbsd_selftest_job_SOURCES = client/selftest/job.c client/selftest/job.h
client_selftest_verbsd_selftest_job_LDADD = $(IBVERBS_LIBS)

# The very objects of the conformance tests, but for one, which would name the build tree.
pkglibexec_PROGRAMS += client/selftest/verbsd-conformance
client_selftest_verbsd_conformance_SOURCES = $(tests_conformance_conformance_SOURCES)
client_selftest_verbsd_conformance_LDADD = tests/harness/libharness.la tests/harness/libraw.la \
	client/selftest/libdaemon.la $(tap_libs) lib/libverbsd.la proto/liblink.la proto/libproto.la \
	$(IBVERBS_LIBS)

noinst_LTLIBRARIES += client/selftest/libdaemon.la
client_selftest_libdaemon_la_SOURCES = $(tests_harness_libdaemon_la_SOURCES)
client_selftest_libdaemon_la_CPPFLAGS = $(AM_CPPFLAGS) -DDEFAULT_DAEMON='"$(sbindir)/verbsd"'
