check_PROGRAMS += tests/bench/bench tests/bench/empty tests/bench/plain/plain
TESTS += tests/bench/smoke
EXTRA_DIST += tests/bench/smoke tests/bench/publish.sh tests/bench/sizes.gp

tests_bench_bench_SOURCES = \
	tests/bench/bare.c \
	tests/bench/bench.h \
	tests/bench/clients.c \
	tests/bench/commands.c \
	tests/bench/compare.c tests/bench/compare.h \
	tests/bench/daemons.c tests/bench/daemons.h \
	tests/bench/idle.c \
	tests/bench/main.c \
	tests/bench/measurements.h \
	tests/bench/perftest.c \
	tests/bench/process.c tests/bench/process.h \
	tests/bench/query.c \
	tests/bench/registration.c \
	tests/bench/report.c tests/bench/report.h \
	tests/bench/rows.c tests/bench/rows.h \
	tests/bench/sessions.c \
	tests/bench/start.c \
	tests/bench/stock.c tests/bench/stock.h \
	tests/bench/syscalls.c \
	tests/bench/tally.c tests/bench/tally.h \
	tests/bench/tenants.c \
	tests/bench/timing.c tests/bench/timing.h \
	tests/bench/unmodified.c \
	tests/bench/writer.c tests/bench/writer.h \
	tests/bench/writes.c
tests_bench_bench_LDADD = tests/harness/libharness.la lib/libverbsd.la $(test_daemon_libs)
# What it runs, besides the product.
EXTRA_tests_bench_bench_DEPENDENCIES = tests/bench/empty$(EXEEXT) tests/bench/plain/plain$(EXEEXT) \
	tests/bench/instant/verbsd$(EXEEXT) tests/bench/instant/verbsd-worker$(EXEEXT) \
	tests/system/commands/verbsd$(EXEEXT) tests/system/commands/verbsd-worker$(EXEEXT)

tests_bench_plain_plain_SOURCES = \
	tests/bench/plain/connecting.c \
	tests/bench/plain/job.h \
	tests/bench/plain/main.c \
	tests/bench/plain/neighbours.c \
	tests/bench/plain/queues.c \
	tests/bench/plain/registering.c
tests_bench_plain_plain_LDADD = $(RDMACM_LIBS) $(IBVERBS_LIBS) $(SECCOMP_LIBS)
