# verbsctl, against a private daemon.
check_LTLIBRARIES += tests/system/verbsctl/libdocument.la
tests_system_verbsctl_libdocument_la_SOURCES = \
	tests/system/verbsctl/document.c tests/system/verbsctl/document.h
tests_system_verbsctl_libdocument_la_CFLAGS = $(stage_cflags)
verbsctl_libs = tests/system/verbsctl/libdocument.la tests/harness/libpeer.la $(stage_libs) \
	$(IBVERBS_LIBS) $(JSON_C_LIBS)

verbsctl_tests = \
	tests/system/verbsctl/basics
check_PROGRAMS += $(verbsctl_tests)
TESTS += $(verbsctl_tests)

tests_system_verbsctl_basics_CFLAGS = $(stage_cflags)
tests_system_verbsctl_basics_LDFLAGS = $(test_ldflags)
tests_system_verbsctl_basics_LDADD = $(verbsctl_libs)
