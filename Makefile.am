ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -include config.h -I$(srcdir) -I$(builddir) -I$(srcdir)/lib \
	$(IBVERBS_CFLAGS) $(PROTOBUF_C_CFLAGS)
AM_CFLAGS = -std=gnu11 -pthread -fstack-protector-strong $(WARNING_CFLAGS)
AM_LDFLAGS = -Wl,--as-needed -Wl,-z,relro -Wl,-z,now

# Each directory's local.mk adds to these.
bin_PROGRAMS =
sbin_PROGRAMS =
pkglibexec_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
lib_LTLIBRARIES =
noinst_LTLIBRARIES =
check_LTLIBRARIES =
pkginclude_HEADERS =
noinst_HEADERS =
BUILT_SOURCES =
CLEANFILES =
TESTS =
# Those of TESTS that use rings or threads, and so are worth running under TSan.
THREAD_TESTS =
# The other programs that those run.
THREAD_TEST_AIDS =
EXTRA_DIST = CONTRIBUTING.md LICENSE dev scripts .clang-format .clang-tidy

# A filter for files that name installed paths, which only make knows in full.
substitute_directories = sed $(foreach name,bindir sbindir pkglibexecdir sysconfdir pkgdatadir docdir, \
	-e 's|@$(name)@|$($(name))|g')

include base/local.mk
include proto/local.mk
include lib/local.mk
include dropin/local.mk
include daemon/device/local.mk
include daemon/device/soft/local.mk
include daemon/worker/local.mk
include daemon/worker/confine/local.mk
include daemon/supervisor/local.mk
include daemon/opener/local.mk
include client/local.mk
include systemd/local.mk
include doc/local.mk
include doc/man/local.mk
include tests/local.mk
include client/selftest/local.mk

# Everything that `make check` would build.
programs: all
	$(MAKE) $(AM_MAKEFLAGS) $(check_PROGRAMS) $(check_LTLIBRARIES)

check-threads:
	$(MAKE) $(AM_MAKEFLAGS) check TESTS='$(THREAD_TESTS)' \
		check_PROGRAMS='$(THREAD_TESTS) $(THREAD_TEST_AIDS)' check_LTLIBRARIES=

.PHONY: programs check-threads
