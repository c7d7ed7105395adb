# Every test prints TAP. Scripts find the trees through $abs_top_srcdir and $abs_top_builddir.
LOG_DRIVER = env AM_TAP_AWK='$(AWK)' $(SHELL) $(top_srcdir)/build-aux/tap-driver.sh
AM_TESTS_ENVIRONMENT = \
	export abs_top_srcdir='$(abs_top_srcdir)' abs_top_builddir='$(abs_top_builddir)';

# For all that is built below tests/, and being private, not for the product that it links. Without
# -no-install, libtool would make each program a wrapper script.
tests/%: private AM_CPPFLAGS += -DBUILD_DIRECTORY='"$(abs_top_builddir)"'
tests/%: private AM_CFLAGS += $(CHECK_CFLAGS) $(SECCOMP_CFLAGS) $(URING_CFLAGS)
tests/%: private AM_LDFLAGS += -no-install
test_cflags = $(AM_CFLAGS)
test_ldflags = $(AM_LDFLAGS)

# For a test's _LDADD: tap.h alone, or all of the harness. It gets only the parts that it calls.
tap_libs = tests/harness/libtap.la tests/harness/libscratch.la $(CHECK_LIBS)
harness_libs = tests/harness/libharness.la tests/harness/libraw.la tests/harness/libdaemon.la \
	$(tap_libs) lib/libverbsd.la proto/liblink.la proto/libproto.la
test_libs = $(harness_libs) $(IBVERBS_LIBS)

include tests/harness/local.mk
# First among the tests, since it takes longest.
include tests/guest/local.mk
include tests/bench/local.mk
include tests/compat/local.mk
include tests/bench/instant/local.mk
include tests/dma/local.mk
include tests/document/local.mk
include tests/install/local.mk
include tests/lint/local.mk
include tests/man/local.mk
include tests/manual/local.mk
include tests/package/local.mk
include tests/unit/soft.mk
include tests/unit/policy.mk
include tests/unit/worker.mk
include tests/system/supervisor/local.mk
include tests/system/verbsctl/local.mk
include tests/conformance/local.mk
include tests/conformance/direct/local.mk
include tests/connectx/local.mk
include tests/share/local.mk
include tests/exact/local.mk
include tests/examples/local.mk
include tests/preload/local.mk
include tests/programs/local.mk
include tests/rdmacm/local.mk
include tests/system/local.mk
include tests/system/model/local.mk
include tests/system/held/local.mk
include tests/system/churn/local.mk
include tests/system/tenants/local.mk
include tests/system/commands/local.mk
include tests/system/events/local.mk
include tests/system/opener/local.mk
include tests/system/faults/local.mk
include tests/system/provisions/local.mk
include tests/system/confine/local.mk
include tests/fuzz/local.mk
