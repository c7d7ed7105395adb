# verbsctl, against a private daemon.
check_LTLIBRARIES += tests/system/verbsctl/libdocument.la
tests_system_verbsctl_libdocument_la_SOURCES = \
	tests/system/verbsctl/document.c tests/system/verbsctl/document.h
tests_system_verbsctl_libdocument_la_CFLAGS = $(AM_CFLAGS) $(JSON_C_CFLAGS)
verbsctl_libs = tests/system/verbsctl/libdocument.la $(test_libs) $(JSON_C_LIBS)

verbsctl_tests = \
	tests/system/verbsctl/basics \
	tests/system/verbsctl/doctor \
	tests/system/verbsctl/operator \
	tests/system/verbsctl/provision \
	tests/system/verbsctl/scrub \
	tests/system/verbsctl/top
check_PROGRAMS += $(verbsctl_tests)
TESTS += $(verbsctl_tests) tests/system/verbsctl/completion.sh tests/system/verbsctl/run.sh
EXTRA_DIST += tests/system/verbsctl/completion.sh tests/system/verbsctl/run.sh
TESTS += tests/system/verbsctl/selftest.sh
EXTRA_DIST += tests/system/verbsctl/selftest.sh tests/system/verbsctl/selftest-report.sh

tests_system_verbsctl_scrub_SOURCES = tests/system/verbsctl/scrub.c \
	client/core/command.c client/selftest/scrub.c
tests_system_verbsctl_scrub_LDADD = $(tap_libs) base/libbase.la
tests_system_verbsctl_basics_LDADD = $(verbsctl_libs)
tests_system_verbsctl_doctor_LDADD = $(verbsctl_libs) $(SECCOMP_LIBS)
tests_system_verbsctl_operator_LDADD = $(verbsctl_libs)
tests_system_verbsctl_top_LDADD = $(verbsctl_libs)
tests_system_verbsctl_provision_LDADD = $(verbsctl_libs)
