# The daemon again, with a soft device that completes at once. verbsd runs the worker beside it.
check_PROGRAMS += tests/bench/instant/verbsd tests/bench/instant/verbsd-worker

tests_bench_instant_verbsd_SOURCES =
tests_bench_instant_verbsd_LDADD = $(daemon_verbsd_OBJECTS) $(daemon_verbsd_LDADD)
tests_bench_instant_verbsd_DEPENDENCIES = $(daemon_verbsd_OBJECTS) $(daemon_verbsd_DEPENDENCIES)

tests_bench_instant_verbsd_worker_SOURCES = tests/bench/instant/device.c
tests_bench_instant_verbsd_worker_LDFLAGS = $(daemon_verbsd_worker_LDFLAGS) \
	-Wl,--wrap=soft_post_send -Wl,--wrap=soft_poll_cq
tests_bench_instant_verbsd_worker_LDADD = \
	$(daemon_verbsd_worker_OBJECTS) $(daemon_verbsd_worker_LDADD)
tests_bench_instant_verbsd_worker_DEPENDENCIES = \
	$(daemon_verbsd_worker_OBJECTS) $(daemon_verbsd_worker_DEPENDENCIES)
