check_PROGRAMS += tests/guest/interop
tests_guest_interop_SOURCES = tests/guest/interop.c tests/guest/interop.h
tests_guest_interop_LDADD = $(test_libs)

check_PROGRAMS += tests/guest/managers
tests_guest_managers_LDADD = $(test_libs)

check_PROGRAMS += tests/guest/plain-peer
tests_guest_plain_peer_SOURCES = tests/guest/plain-peer.c
tests_guest_plain_peer_LDADD = $(IBVERBS_LIBS)

check_PROGRAMS += tests/guest/stock-cm
tests_guest_stock_cm_LDADD = $(test_libs)

check_PROGRAMS += tests/guest/tenants
tests_guest_tenants_SOURCES = tests/guest/tenants.c \
	tests/system/tenants/connections.c tests/system/tenants/ports.c \
	tests/system/tenants/strangers.c tests/system/tenants/withdrawal.c
tests_guest_tenants_LDADD = $(site_libs)

TESTS += tests/guest/run.sh
EXTRA_DIST += tests/guest/connecting.sh tests/guest/doctor.sh tests/guest/drop-in.sh \
	tests/guest/exact.sh tests/guest/machine.sh \
	tests/guest/inside.sh tests/guest/provisions.sh tests/guest/rdma-vm tests/guest/run.sh \
	tests/guest/selftest.sh tests/guest/setup.sh tests/guest/two-hosts.sh
