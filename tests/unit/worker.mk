worker_tests = tests/unit/handles tests/unit/iwarp tests/unit/rate tests/unit/timestamps \
	tests/unit/view
check_PROGRAMS += $(worker_tests)
TESTS += $(worker_tests)

tests_unit_handles_CFLAGS = $(test_cflags)
tests_unit_handles_LDADD = $(tap_libs)

tests_unit_iwarp_SOURCES = tests/unit/iwarp.c daemon/device/kernel_cm.c
tests_unit_iwarp_CFLAGS = $(test_cflags)
tests_unit_iwarp_LDFLAGS = $(test_ldflags) -Wl,--wrap=write,--wrap=ibv_get_device_list \
	-Wl,--wrap=ibv_free_device_list,--wrap=ibv_get_device_index,--wrap=ibv_get_device_guid
tests_unit_iwarp_LDADD = daemon/device/libtransition.la proto/libproto.la $(tap_libs) \
	$(IBVERBS_LIBS)

tests_unit_rate_SOURCES = tests/unit/rate.c daemon/worker/policy/rate.c
tests_unit_rate_CFLAGS = $(test_cflags)
tests_unit_rate_LDADD = $(tap_libs)

tests_unit_timestamps_SOURCES = tests/unit/timestamps.c daemon/worker/datapath/timestamp.c
tests_unit_timestamps_CFLAGS = $(test_cflags)
tests_unit_timestamps_LDADD = $(tap_libs)

tests_unit_view_SOURCES = tests/unit/view.c daemon/worker/policy/cpus.c daemon/worker/policy/view.c \
	daemon/device/gid.c
tests_unit_view_CFLAGS = $(test_cflags)
tests_unit_view_LDADD = proto/liblink.la proto/libproto.la $(tap_libs)
