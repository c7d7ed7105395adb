check_PROGRAMS += tests/bench/bench tests/bench/empty
TESTS += tests/bench/smoke
EXTRA_DIST += tests/bench/smoke

tests_bench_bench_SOURCES = \
	tests/bench/bare.c \
	tests/bench/bench.h \
	tests/bench/idle.c \
	tests/bench/main.c \
	tests/bench/query.c \
	tests/bench/rate.c \
	tests/bench/registration.c \
	tests/bench/start.c \
	tests/bench/syscalls.c \
	tests/bench/tenants.c \
	tests/bench/timing.h \
	tests/bench/writer.c tests/bench/writer.h
tests_bench_bench_CPPFLAGS = $(AM_CPPFLAGS) -DBUILT_EMPTY='"$(abs_top_builddir)/tests/bench/empty"'
EXTRA_tests_bench_bench_DEPENDENCIES = tests/bench/empty$(EXEEXT)
tests_bench_bench_LDFLAGS = $(test_ldflags)
tests_bench_bench_LDADD = tests/harness/libflood.la tests/harness/libledger.la lib/libverbsd.la \
	$(test_daemon_libs)
