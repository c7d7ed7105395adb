soft_libs = daemon/device/soft/libsoft.la daemon/device/libtransition.la proto/liblink.la \
	proto/libproto.la

# A second copy of the device: see soft_rig.h. Without -rpath, libtool would make an archive.
check_LTLIBRARIES += tests/unit/soft_twin.la
tests_unit_soft_twin_la_SOURCES =
tests_unit_soft_twin_la_LIBADD = $(soft_libs)
tests_unit_soft_twin_la_LDFLAGS = $(AM_LDFLAGS) -module -avoid-version -rpath $(libdir)

check_LTLIBRARIES += tests/unit/libsoft_rig.la
tests_unit_libsoft_rig_la_SOURCES = tests/unit/soft_rig.c tests/unit/soft_rig.h
tests_unit_libsoft_rig_la_CPPFLAGS = $(AM_CPPFLAGS) $(LIBEVENT_CFLAGS) \
	-DSOFT_TWIN='"$(abs_top_builddir)/tests/unit/.libs/soft_twin.so"'
tests_unit_libsoft_rig_la_CFLAGS = $(test_cflags)
EXTRA_tests_unit_libsoft_rig_la_DEPENDENCIES = tests/unit/soft_twin.la

soft_rig_libs = tests/unit/libsoft_rig.la daemon/supervisor/libfabric.la $(soft_libs) \
	$(tap_libs) $(IBVERBS_LIBS)

check_PROGRAMS += tests/unit/soft_cm
TESTS += tests/unit/soft_cm
tests_unit_soft_cm_SOURCES = \
	tests/unit/soft_cm_addresses.c \
	tests/unit/soft_cm_connections.c \
	tests/unit/soft_cm_peers.c \
	tests/unit/soft_cm_rig.c tests/unit/soft_cm_rig.h \
	tests/unit/soft_directory.c
tests_unit_soft_cm_CFLAGS = $(test_cflags)
tests_unit_soft_cm_LDFLAGS = $(test_ldflags)
tests_unit_soft_cm_LDADD = $(soft_rig_libs)

check_PROGRAMS += tests/unit/soft_domains
TESTS += tests/unit/soft_domains
tests_unit_soft_domains_CFLAGS = $(test_cflags)
tests_unit_soft_domains_LDFLAGS = $(test_ldflags)
tests_unit_soft_domains_LDADD = $(soft_rig_libs)

check_PROGRAMS += tests/unit/soft_errors
TESTS += tests/unit/soft_errors
tests_unit_soft_errors_CFLAGS = $(test_cflags)
tests_unit_soft_errors_LDFLAGS = $(test_ldflags)
tests_unit_soft_errors_LDADD = $(soft_rig_libs)

check_PROGRAMS += tests/unit/soft_peers
TESTS += tests/unit/soft_peers
tests_unit_soft_peers_CFLAGS = $(test_cflags)
tests_unit_soft_peers_LDFLAGS = $(test_ldflags)
tests_unit_soft_peers_LDADD = $(soft_rig_libs)

check_PROGRAMS += tests/unit/soft_traffic
TESTS += tests/unit/soft_traffic
tests_unit_soft_traffic_CFLAGS = $(test_cflags)
tests_unit_soft_traffic_LDFLAGS = $(test_ldflags)
tests_unit_soft_traffic_LDADD = $(soft_rig_libs)

check_PROGRAMS += tests/unit/transport
TESTS += tests/unit/transport
tests_unit_transport_CFLAGS = $(test_cflags)
tests_unit_transport_LDADD = $(tap_libs)

check_PROGRAMS += tests/unit/names
TESTS += tests/unit/names
tests_unit_names_CFLAGS = $(test_cflags)
tests_unit_names_LDADD = lib/libverbsd.la proto/libproto.la $(tap_libs)
